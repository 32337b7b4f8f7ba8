/*
 * One end of a connection: a control socket, and a UCX worker of its own.
 *
 * Every wait keeps the worker going, because the peer's transfers may need it. With nothing to
 * do, a wait sleeps. One thread uses a channel at a time.
 */
#ifndef BLOB_CHANNEL_H
#define BLOB_CHANNEL_H

#include "common/deadline.h"

#include <ucp/api/ucp.h>

typedef struct channel {
    int socket;
    int stop_fd;         /* waits end once this is readable; -1 for none */
    ucp_worker_h worker; /* NULL until channel_start_worker */
    int worker_fd;
    ucp_ep_h stream; /* NULL until channel_start_stream */
} channel_t;

typedef enum channel_result {
    CHANNEL_OK,
    CHANNEL_CLOSED,
    CHANNEL_TIMED_OUT,
    CHANNEL_STOPPED,
    CHANNEL_FAILED, /* UCX reported an error */
} channel_result_t;

/* The channel takes over `socket`, but not `stop_fd`. */
channel_t channel_open(int socket, int stop_fd);
ucs_status_t channel_start_worker(channel_t *channel, ucp_context_h context);

/* Connects to the peer's worker, which does the same. If the peer dies, transfers fail. */
ucs_status_t channel_start_stream(channel_t *channel, const void *worker_address);

/* After either of these, no transfer goes through the worker or its stream. */
void channel_stop_worker(channel_t *channel);
void channel_close(channel_t *channel);

/* Each moves exactly `length` bytes over the socket. */
channel_result_t channel_read(channel_t *channel, void *bytes, size_t length, deadline_t deadline);
channel_result_t channel_write(channel_t *channel, const void *bytes, size_t length,
                               deadline_t deadline);

/* The same over the stream. After a failure, keep `bytes` until the worker has stopped. */
channel_result_t channel_send(channel_t *channel, const void *bytes, size_t length,
                              deadline_t deadline);
channel_result_t channel_receive(channel_t *channel, void *bytes, size_t length,
                                 deadline_t deadline);

/* Waits for what a ucp_*_nbx call returned, and frees it. */
channel_result_t channel_finish(channel_t *channel, ucs_status_ptr_t request, deadline_t deadline);

const char *channel_result_string(channel_result_t result);

#endif
