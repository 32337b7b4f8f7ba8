/*
 * A connection to the server: requests over the socket, bytes over UCX.
 *
 * Over shared memory or a NIC, this side puts and gets. Over TCP it streams instead, because there
 * UCX aborts the target of a put or a get whose initiator has died.
 *
 * A lease or a loan may end as soon as the call that transfers its bytes has returned.
 * STATUS_BROKEN comes with its cause on stderr, and leaves only connection_close to call.
 * One thread uses a connection at a time.
 */
#ifndef BLOB_CONNECTION_H
#define BLOB_CONNECTION_H

#include "client/lanes.h"
#include "common/channel.h"
#include "common/protocol.h"

#include <netinet/in.h>
#include <rmaheap_remote.h>
#include <stdio.h>

typedef struct connection {
    channel_t channel;
    lanes_t lanes;
    ucp_ep_h endpoint;  /* for puts and gets; with `heap`, NULL if the channel has a stream */
    rmh_remote_t *heap; /* the server's, as its news describes it */
    size_t news;        /* messages of it so far */
    bool broken;
    bool mapped; /* whether UCX has mapped a region of the server into this process */
    uint8_t payload[MAX_PAYLOAD_BYTES];
} connection_t;

/* A buffer of the server's, on a lease or on loan. */
typedef struct remote_buffer {
    uint64_t lease; /* 0 for a loan */
    uint64_t size;
    uint64_t tag;
    rmh_descriptor_t descriptor;
    rmh_target_t target;
} remote_buffer_t;

/* Whether `status` is STATUS_OK. If not, its cause is on stderr when this returns. */
bool connection_succeeded(status_t status);

/* After a failure there is nothing to close. */
status_t connection_open(connection_t *connection, ucp_context_h context,
                         const struct sockaddr_in *server);
void connection_close(connection_t *connection);

bool connection_streams(const connection_t *connection);

/* `reply` may be NULL. */
status_t connection_call(connection_t *connection, request_t request, reply_t *reply);

/* Writes the server's statistics to `out`. */
status_t connection_report(connection_t *connection, bool json, FILE *out);

/* For OP_RESERVE and OP_OPEN. */
status_t connection_lease(connection_t *connection, request_t request, remote_buffer_t *remote);

/* Each moves the whole buffer. After a failure, keep `bytes` until the connection is closed. */
status_t connection_put(connection_t *connection, const remote_buffer_t *remote, const void *bytes);
status_t connection_get(connection_t *connection, const remote_buffer_t *remote, void *bytes);

/* Ends a read: a loan by a one-sided write, and a lease by a request. */
status_t connection_release(connection_t *connection, const remote_buffer_t *remote);

#endif
