#include "client/connection.h"

#include "common/net.h"

#include <arpa/inet.h>
#include <err.h>
#include <string.h>

enum {
    PATIENCE_MS = 60 * 1000
};

static const ucp_request_param_t defaults = {0};

static status_t give_up(connection_t *connection, const char *action, const char *cause)
{
    warnx("cannot %s: %s", action, cause);
    connection->broken = true;
    return STATUS_BROKEN;
}

bool connection_succeeded(status_t status)
{
    if (status != STATUS_OK && status != STATUS_BROKEN) {
        warnx("%s", status_string(status));
    }
    return status == STATUS_OK;
}

static status_t check(connection_t *connection, const char *action, channel_result_t result)
{
    return result == CHANNEL_OK ? STATUS_OK
                                : give_up(connection, action, channel_result_string(result));
}

static status_t finish(connection_t *connection, const char *action, ucs_status_ptr_t request)
{
    return check(connection, action,
                 channel_finish(&connection->channel, request, deadline_after(PATIENCE_MS)));
}

/*
 * `body` is NULL, or the request's `size` bytes that follow it. A failure shows in the next read: a
 * server that has hung up may have left its reason there.
 */
static void send_request(connection_t *connection, const request_t *request, const void *body,
                         deadline_t deadline)
{
    uint8_t out[REQUEST_BYTES];
    request_encode(request, out);
    channel_write(&connection->channel, out, sizeof out, deadline);
    if (body != NULL) {
        channel_write(&connection->channel, body, request->size, deadline);
    }
}

/* This and the next two return NULL, or what went wrong. */
static const char *receive(connection_t *connection, reply_t *reply, deadline_t deadline)
{
    channel_t *channel = &connection->channel;
    uint8_t in[REPLY_BYTES];
    channel_result_t result = channel_read(channel, in, sizeof in, deadline);
    if (result != CHANNEL_OK) {
        return channel_result_string(result);
    }
    if (!reply_decode(in, reply)) {
        return "the answer is not from a blob server of this version";
    }
    result = channel_read(channel, connection->payload, reply->payload_length, deadline);
    return result == CHANNEL_OK ? NULL : channel_result_string(result);
}

static const char *apply_news(connection_t *connection, size_t length, deadline_t deadline)
{
    uint8_t ack[RMH_ACK_BYTES];
    size_t ack_length;
    if (rmh_remote_apply(connection->heap, connection->payload, length, ack, &ack_length) !=
        RMH_OK) {
        return rmh_last_error();
    }
    connection->news++;
    if (ack_length > 0) {
        const request_t request = {.operation = OP_ACKNOWLEDGE, .size = ack_length};
        send_request(connection, &request, ack, deadline);
    }
    return NULL;
}

static const char *exchange(connection_t *connection, const request_t *request, const void *body,
                            reply_t *reply)
{
    deadline_t deadline = deadline_after(PATIENCE_MS);
    send_request(connection, request, body, deadline);
    const char *problem = receive(connection, reply, deadline);
    while (problem == NULL && reply->status == STATUS_NEWS && connection->heap != NULL) {
        problem = apply_news(connection, reply->payload_length, deadline);
        if (problem == NULL) {
            problem = receive(connection, reply, deadline);
        }
    }
    return problem;
}

static status_t call(connection_t *connection, request_t request, const void *body, reply_t *reply)
{
    reply_t received = {0};
    const char *problem = exchange(connection, &request, body, &received);
    if (reply != NULL) {
        *reply = received;
    }
    return problem == NULL ? (status_t)received.status
                           : give_up(connection, "make a request", problem);
}

status_t connection_call(connection_t *connection, request_t request, reply_t *reply)
{
    return call(connection, request, NULL, reply);
}

static status_t call_on_lease(connection_t *connection, enum operation operation, uint64_t lease)
{
    return connection_call(connection, (request_t){.operation = operation, .lease = lease}, NULL);
}

bool connection_streams(const connection_t *connection)
{
    return connection->channel.stream != NULL;
}

/* In the default error mode, because UCP_ERR_HANDLING_MODE_PEER turns shared memory off. */
static status_t open_endpoint(connection_t *connection, ucp_context_h context)
{
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                    .address = (const ucp_address_t *)connection->payload};
    ucs_status_t status = channel_start_worker(&connection->channel, context);
    if (status == UCS_OK) {
        status = ucp_ep_create(connection->channel.worker, &params, &connection->endpoint);
    }
    if (status != UCS_OK) {
        return give_up(connection, "reach the server through UCX", ucs_status_string(status));
    }
    connection->lanes = lanes_of(connection->endpoint);
    if (connection->lanes.names[0] == '\0') {
        return give_up(connection, "reach the server through UCX", "it names no transport");
    }
    return STATUS_OK;
}

static status_t follow_heap(connection_t *connection)
{
    status_t status = finish(connection, "reach the server through UCX",
                             ucp_ep_flush_nbx(connection->endpoint, &defaults));
    if (status == STATUS_OK && rmh_remote_create(connection->channel.worker, connection->endpoint,
                                                 &connection->heap) != RMH_OK) {
        return give_up(connection, "follow the server's heap", rmh_last_error());
    }
    return status;
}

/* Takes a new worker, since UCX pairs two workers' endpoints in the order of their creation. */
static status_t switch_to_stream(connection_t *connection, ucp_context_h context)
{
    channel_t *channel = &connection->channel;
    channel_stop_worker(channel);
    connection->endpoint = NULL;

    ucp_address_t *address;
    size_t length;
    ucs_status_t failure = channel_start_worker(channel, context);
    if (failure == UCS_OK) {
        failure = channel_start_stream(channel, connection->payload);
    }
    if (failure == UCS_OK) {
        failure = ucp_worker_get_address(channel->worker, &address, &length);
    }
    if (failure != UCS_OK) {
        return give_up(connection, "start a stream", ucs_status_string(failure));
    }
    status_t status =
        call(connection, (request_t){.operation = OP_STREAM, .size = length}, address, NULL);
    ucp_worker_release_address(channel->worker, address);
    if (status == STATUS_MALFORMED) {
        return give_up(connection, "start a stream", "over TCP, the server must be 0.3.0 or later");
    }
    return status;
}

status_t connection_open(connection_t *connection, ucp_context_h context,
                         const struct sockaddr_in *server)
{
    int socket = net_connect(server);
    if (socket < 0) {
        warn("cannot connect to %s:%d", inet_ntoa(server->sin_addr), ntohs(server->sin_port));
        return STATUS_BROKEN;
    }
    *connection = (connection_t){.channel = channel_open(socket, -1)};
    status_t status = connection_call(connection, (request_t){.operation = OP_HELLO}, NULL);
    if (status == STATUS_OK) {
        status = open_endpoint(connection, context);
    }
    if (status == STATUS_OK) {
        bool over_tcp = strncmp(connection->lanes.names, " tcp/", 5) == 0;
        status = over_tcp ? switch_to_stream(connection, context) : follow_heap(connection);
    }
    if (status != STATUS_OK) {
        channel_close(&connection->channel);
    }
    return status;
}

void connection_close(connection_t *connection)
{
    if (connection->heap != NULL) {
        rmh_remote_destroy(connection->heap);
    }
    /* Closing an endpoint needs the peer. Without one, it goes with the worker. */
    if (connection->endpoint != NULL && !connection->broken) {
        finish(connection, "close the endpoint", ucp_ep_close_nbx(connection->endpoint, &defaults));
    }
    channel_close(&connection->channel);
}

status_t connection_report(connection_t *connection, bool json, FILE *out)
{
    request_t request = {.operation = OP_REPORT, .tag = json};
    reply_t reply;
    do {
        status_t status = connection_call(connection, request, &reply);
        if (status == STATUS_NOT_FOUND || (status == STATUS_OK && reply.payload_length == 0)) {
            return give_up(connection, "get the statistics", "the server could not write them");
        }
        if (status != STATUS_OK) {
            return status;
        }
        fwrite(connection->payload, 1, reply.payload_length, out);
        request.size += reply.payload_length;
    } while (request.size < reply.size);
    return STATUS_OK;
}

status_t connection_lease(connection_t *connection, request_t request, remote_buffer_t *remote)
{
    reply_t reply;
    status_t status = connection_call(connection, request, &reply);
    if (status != STATUS_OK) {
        return status;
    }
    if (reply.size == 0 || reply.size > MAX_BLOB_BYTES ||
        reply.payload_length != (connection_streams(connection) ? 0 : sizeof remote->descriptor) ||
        (request.operation == OP_RESERVE && reply.size != request.size)) {
        return give_up(connection, "use a lease", "it has the wrong size or no descriptor");
    }
    *remote = (remote_buffer_t){.lease = reply.lease, .size = reply.size, .tag = reply.tag};
    if (connection_streams(connection)) {
        return STATUS_OK;
    }
    memcpy(&remote->descriptor, connection->payload, sizeof remote->descriptor);
    if (rmh_resolve(connection->heap, &remote->descriptor, 0, remote->size, &remote->target) !=
        RMH_OK) {
        return give_up(connection, "find a blob", rmh_last_error());
    }
    connection->mapped |= remote->target.pointer != NULL;
    return STATUS_OK;
}

static status_t stream_out(connection_t *connection, const remote_buffer_t *remote,
                           const void *bytes)
{
    status_t status = call_on_lease(connection, OP_WRITE, remote->lease);
    if (status != STATUS_OK) {
        return status;
    }
    return check(
        connection, "write a blob",
        channel_send(&connection->channel, bytes, remote->size, deadline_after(PATIENCE_MS)));
}

static status_t stream_in(connection_t *connection, const remote_buffer_t *remote, void *bytes)
{
    status_t status = call_on_lease(connection, OP_READ, remote->lease);
    if (status != STATUS_OK) {
        return status;
    }
    return check(
        connection, "read a blob",
        channel_receive(&connection->channel, bytes, remote->size, deadline_after(PATIENCE_MS)));
}

status_t connection_put(connection_t *connection, const remote_buffer_t *remote, const void *bytes)
{
    if (connection_streams(connection)) {
        return stream_out(connection, remote, bytes);
    }
    ucp_ep_h endpoint = connection->endpoint;
    status_t status = finish(connection, "write a blob",
                             ucp_put_nbx(endpoint, bytes, remote->size, remote->target.address,
                                         remote->target.rkey, &defaults));
    if (status != STATUS_OK) {
        return status;
    }
    /* A finished put has only left our buffer. After the flush it is in the server's. */
    return finish(connection, "write a blob", ucp_ep_flush_nbx(endpoint, &defaults));
}

status_t connection_get(connection_t *connection, const remote_buffer_t *remote, void *bytes)
{
    if (connection_streams(connection)) {
        return stream_in(connection, remote, bytes);
    }
    return finish(connection, "read a blob",
                  ucp_get_nbx(connection->endpoint, bytes, remote->size, remote->target.address,
                              remote->target.rkey, &defaults));
}

status_t connection_release(connection_t *connection, const remote_buffer_t *remote)
{
    if (connection_streams(connection)) {
        return call_on_lease(connection, OP_RELEASE, remote->lease);
    }
    rmh_status_t freed;
    status_t status;
    /* The flush sees the write arrive or, after RMH_ERR_AGAIN, clears the way for it. */
    do {
        freed = rmh_remote_free(connection->heap, &remote->descriptor);
        if (freed != RMH_OK && freed != RMH_ERR_AGAIN) {
            return give_up(connection, "release a blob", rmh_last_error());
        }
        status =
            finish(connection, "release a blob", ucp_ep_flush_nbx(connection->endpoint, &defaults));
    } while (status == STATUS_OK && freed == RMH_ERR_AGAIN);
    return status;
}
