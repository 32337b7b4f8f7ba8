/* The parts of a peer's route over a UCX endpoint: its connection, its keys and its writer. */
#ifndef ALLOC_UCX_ROUTE_H
#define ALLOC_UCX_ROUTE_H

#include "alloc/remote/peer/route.h"

#include <ucp/api/ucp.h>

/*
 * Connection: what a peer must know of its endpoint to the owner. Nothing here waits or progresses.
 *
 * An endpoint that was made from a worker's address has its transports from the start. One that
 * came through a listener, on either side, changes them while it connects. It has connected once
 * a flush has ended.
 */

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

/*
 * Key: one of the owner's remote keys, on a peer's connection.
 *
 * Unpacking keeps only the parts of a key that the endpoint can reach at that moment. So a key that
 * comes before the connection has connected stays packed, and its first use afterwards unpacks it.
 */

/* The packed bytes are untrusted. After a failure the key is zeroed. */
rmh_status_t key_open(struct unpacked_key *key, const struct connection *connection,
                      const struct listed_key *listed);
void key_close(const struct unpacked_key *key);

/* Makes `handle` final, or returns RMH_ERR_AGAIN while the connection connects. */
rmh_status_t key_settle(struct unpacked_key *key, const struct connection *connection);

/*
 * The writer of a ring over UCX: one put, or one store where UCX can map the ring.
 *
 * A put or atomic that has completed may still be on its way, by another lane than the word's. So
 * the word is written only when a flush of the endpoint has ended, which is at once if nothing is
 * outstanding. A fence will not do: a store ignores it, and newer UCX may block in it.
 *
 *   The word is a       It waits for a flush   Meanwhile the caller gets
 *   store               yes                    RMH_OK: the caller's own flush ends after ours
 *   put on one socket   no
 *   put elsewhere       yes                    RMH_ERR_AGAIN: a flush now would not cover the put
 *
 * Words that wait share nothing, and may go in any order on whichever thread progresses the worker.
 */

rmh_status_t writer_open(const struct connection *connection, const struct ring *ring,
                         const struct listed_key *key, struct writer **writer);

#endif
