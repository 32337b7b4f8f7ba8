/*
 * One connection, from the greeting to the taking back of its buffers.
 *
 * It has a thread and a UCX worker to itself. So a slow client holds up nobody else, and
 * destroying the worker cuts off that client's transfers alone.
 */
#ifndef BLOB_CONVERSATION_H
#define BLOB_CONVERSATION_H

#include "server/store.h"

#include <ucp/api/ucp.h>

typedef struct service {
    store_t store;
    ucp_context_h context;
    int stop_fd;   /* readable for good once the server is to stop */
    int report_fd; /* a signalfd that asks for the statistics */
} service_t;

/* Returns when the client has gone or the server stops. Both calls close `socket`. */
tally_t conversation_run(const service_t *service, int socket);

/* Tells the client that the server is busy, without waiting for it. */
void conversation_refuse(int socket);

#endif
