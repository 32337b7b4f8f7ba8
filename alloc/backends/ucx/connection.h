/*
 * Connection: what a peer must know of its endpoint to the owner. Nothing here waits or progresses.
 *
 * An endpoint that was made from a worker's address has its transports from the start. One that
 * came through a listener, on either side, changes them while it connects. It has connected once
 * a flush has ended.
 */
#ifndef ALLOC_CONNECTION_H
#define ALLOC_CONNECTION_H

#include <rmaheap.h>

#include <stdbool.h>
#include <ucp/api/ucp.h>

struct connection {
    ucp_ep_h endpoint;
    ucs_status_ptr_t connecting; /* the flush, or how it ended */
};

struct connection connection_open(ucp_ep_h endpoint);
void connection_close(const struct connection *connection);

/* UCS_OK once the transports are final, UCS_INPROGRESS until then, or why they never will be. */
ucs_status_t connection_state(const struct connection *connection);

/*
 * Whether a put cannot overtake a transfer that has completed. That holds where everything goes
 * down one TCP socket. The connection must have connected.
 */
bool connection_keeps_order(const struct connection *connection);

#endif
