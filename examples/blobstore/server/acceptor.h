/*
 * The server's loop: gives each connection a thread, up to a limit, and maintains the buffers.
 *
 * Every thread has been joined by the time that acceptor_run returns.
 */
#ifndef BLOB_ACCEPTOR_H
#define BLOB_ACCEPTOR_H

#include "server/conversation.h"

enum {
    MAX_CONNECTIONS = 1024
};

typedef struct totals {
    uint64_t connections;
    size_t peak_threads;
    tally_t tally;
} totals_t;

/* Runs until the service is told to stop. `limit` is at most MAX_CONNECTIONS. */
totals_t acceptor_run(const service_t *service, int listener, size_t limit);

#endif
