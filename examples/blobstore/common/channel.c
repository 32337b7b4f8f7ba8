#include "common/channel.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

static bool pending(ucs_status_ptr_t request)
{
    return ucp_request_check_status(request) == UCS_INPROGRESS;
}

channel_t channel_open(int socket, int stop_fd)
{
    return (channel_t){.socket = socket, .stop_fd = stop_fd, .worker_fd = -1};
}

ucs_status_t channel_start_worker(channel_t *channel, ucp_context_h context)
{
    const ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h worker;
    ucs_status_t status = ucp_worker_create(context, &params, &worker);
    if (status != UCS_OK) {
        return status;
    }
    channel->worker = worker;
    return ucp_worker_get_efd(worker, &channel->worker_fd);
}

/* UCX wants a handler, but the failed transfer and the closed socket tell us all that we need. */
static void ignore_failure(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)argument, (void)endpoint, (void)status;
}

ucs_status_t channel_start_stream(channel_t *channel, const void *worker_address)
{
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                  UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                    .address = worker_address,
                                    .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                    .err_handler.cb = ignore_failure};
    return ucp_ep_create(channel->worker, &params, &channel->stream);
}

/* Cancels the stream's transfers, and needs no answer from the peer. */
static void cut_stream(channel_t *channel)
{
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t request = ucp_ep_close_nbx(channel->stream, &force);
    if (UCS_PTR_IS_PTR(request)) {
        while (pending(request)) {
            ucp_worker_progress(channel->worker);
        }
        ucp_request_free(request);
    }
}

void channel_stop_worker(channel_t *channel)
{
    if (channel->stream != NULL) {
        cut_stream(channel);
    }
    if (channel->worker != NULL) {
        ucp_worker_destroy(channel->worker);
    }
    *channel = channel_open(channel->socket, channel->stop_fd);
}

void channel_close(channel_t *channel)
{
    channel_stop_worker(channel);
    close(channel->socket);
}

/* Whether the worker found anything to do. */
static bool progress(channel_t *channel)
{
    return channel->worker != NULL && ucp_worker_progress(channel->worker) != 0;
}

/* Looks for `events` on the socket. Unless `busy`, sleeps until they or any other work come. */
static channel_result_t watch(channel_t *channel, short events, bool busy, deadline_t deadline,
                              bool *ready)
{
    deadline_t timeout = deadline - deadline_after(0);
    if (timeout <= 0) {
        return CHANNEL_TIMED_OUT;
    }
    /* Arming fails when work has come in since the last progress. */
    if (busy || (channel->worker != NULL && ucp_worker_arm(channel->worker) != UCS_OK)) {
        timeout = 0;
    }
    struct pollfd fds[] = {{.fd = channel->socket, .events = events},
                           {.fd = channel->stop_fd, .events = POLLIN},
                           {.fd = channel->worker_fd, .events = POLLIN}};
    if (poll(fds, 3, timeout < INT_MAX ? (int)timeout : INT_MAX) < 0 && errno != EINTR) {
        return CHANNEL_CLOSED;
    }
    *ready = fds[0].revents != 0;
    return fds[1].revents != 0 ? CHANNEL_STOPPED : CHANNEL_OK;
}

static channel_result_t await(channel_t *channel, short events, deadline_t deadline)
{
    channel_result_t result = CHANNEL_OK;
    for (bool ready = false; !ready && result == CHANNEL_OK;) {
        result = watch(channel, events, progress(channel), deadline, &ready);
    }
    return result;
}

channel_result_t channel_read(channel_t *channel, void *bytes, size_t length, deadline_t deadline)
{
    for (size_t done = 0; done < length;) {
        /* Wait first, so that a peer that never pauses cannot put off a stop or a deadline. */
        channel_result_t result = await(channel, POLLIN, deadline);
        if (result != CHANNEL_OK) {
            return result;
        }
        ssize_t count = recv(channel->socket, (char *)bytes + done, length - done, MSG_DONTWAIT);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || errno != EAGAIN) {
            return CHANNEL_CLOSED;
        }
    }
    return CHANNEL_OK;
}

channel_result_t channel_write(channel_t *channel, const void *bytes, size_t length,
                               deadline_t deadline)
{
    channel_result_t result = CHANNEL_OK;
    for (size_t done = 0; done < length && result == CHANNEL_OK;) {
        ssize_t count = send(channel->socket, (const char *)bytes + done, length - done,
                             MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count >= 0) {
            done += (size_t)count;
        } else {
            result = errno == EAGAIN ? await(channel, POLLOUT, deadline) : CHANNEL_CLOSED;
        }
    }
    return result;
}

channel_result_t channel_send(channel_t *channel, const void *bytes, size_t length,
                              deadline_t deadline)
{
    const ucp_request_param_t defaults = {0};
    return channel_finish(channel, ucp_stream_send_nbx(channel->stream, bytes, length, &defaults),
                          deadline);
}

channel_result_t channel_receive(channel_t *channel, void *bytes, size_t length,
                                 deadline_t deadline)
{
    const ucp_request_param_t whole = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_STREAM_RECV_FLAG_WAITALL};
    size_t received;
    return channel_finish(
        channel, ucp_stream_recv_nbx(channel->stream, bytes, length, &received, &whole), deadline);
}

channel_result_t channel_finish(channel_t *channel, ucs_status_ptr_t request, deadline_t deadline)
{
    if (!UCS_PTR_IS_PTR(request)) {
        return request == NULL ? CHANNEL_OK : CHANNEL_FAILED;
    }
    /* UCX may never complete a request whose peer has died, but the socket tells. */
    channel_result_t result = CHANNEL_OK;
    bool hung_up = false;
    while (result == CHANNEL_OK && pending(request)) {
        if (hung_up) {
            result = CHANNEL_CLOSED;
        } else if (!progress(channel) && pending(request)) {
            result = watch(channel, POLLRDHUP, false, deadline, &hung_up);
        }
    }
    if (result == CHANNEL_OK && ucp_request_check_status(request) != UCS_OK) {
        result = CHANNEL_FAILED;
    }
    ucp_request_free(request);
    return result;
}

const char *channel_result_string(channel_result_t result)
{
    static const char *const strings[] = {
        [CHANNEL_OK] = "success",
        [CHANNEL_CLOSED] = "the peer has gone",
        [CHANNEL_TIMED_OUT] = "the peer did not answer in time",
        [CHANNEL_STOPPED] = "told to stop",
        [CHANNEL_FAILED] = "UCX reported an error",
    };
    return strings[result];
}
