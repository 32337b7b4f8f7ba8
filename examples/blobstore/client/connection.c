#include "client/connection.h"

#include "common/net.h"

#include <arpa/inet.h>
#include <err.h>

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

static status_t finish(connection_t *connection, const char *action, ucs_status_ptr_t request)
{
    channel_result_t result =
        channel_finish(&connection->channel, request, deadline_after(PATIENCE_MS));
    return result == CHANNEL_OK ? STATUS_OK
                                : give_up(connection, action, channel_result_string(result));
}

/* NULL, or what went wrong. */
static const char *exchange(connection_t *connection, const request_t *request, reply_t *reply)
{
    channel_t *channel = &connection->channel;
    deadline_t deadline = deadline_after(PATIENCE_MS);
    uint8_t out[REQUEST_BYTES];
    uint8_t in[REPLY_BYTES];
    request_encode(request, out);
    /* Read even if the write fails: a server that has hung up may have left its reason. */
    channel_write(channel, out, sizeof out, deadline);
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

status_t connection_call(connection_t *connection, request_t request, reply_t *reply)
{
    reply_t received = {0};
    const char *problem = exchange(connection, &request, &received);
    if (reply != NULL) {
        *reply = received;
    }
    return problem == NULL ? (status_t)received.status
                           : give_up(connection, "make a request", problem);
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
    return finish(connection, "reach the server through UCX",
                  ucp_ep_flush_nbx(connection->endpoint, &defaults));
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
    if (status != STATUS_OK) {
        channel_close(&connection->channel);
    }
    return status;
}

void connection_close(connection_t *connection)
{
    keys_clear(&connection->keys);
    /* Closing an endpoint needs the peer. Without one, it goes with the worker. */
    if (!connection->broken) {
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

status_t connection_lease(connection_t *connection, request_t request, remote_t *remote)
{
    reply_t reply;
    status_t status = connection_call(connection, request, &reply);
    if (status != STATUS_OK) {
        return status;
    }
    if (reply.size == 0 || reply.size > MAX_BLOB_BYTES || reply.payload_length == 0 ||
        (request.operation == OP_RESERVE && reply.size != request.size)) {
        return give_up(connection, "use a lease", "it has the wrong size or no key");
    }
    *remote = (remote_t){
        .lease = reply.lease, .size = reply.size, .tag = reply.tag, .address = reply.address};
    ucs_status_t unpacked = keys_get(&connection->keys, connection->endpoint, reply.region_id,
                                     connection->payload, &remote->rkey);
    if (unpacked != UCS_OK) {
        return give_up(connection, "unpack a key", ucs_status_string(unpacked));
    }
    void *local;
    connection->mapped |= ucp_rkey_ptr(remote->rkey, remote->address, &local) == UCS_OK;
    return STATUS_OK;
}

status_t connection_put(connection_t *connection, const remote_t *remote, const void *bytes)
{
    ucp_ep_h endpoint = connection->endpoint;
    status_t status = finish(
        connection, "write a blob",
        ucp_put_nbx(endpoint, bytes, remote->size, remote->address, remote->rkey, &defaults));
    if (status != STATUS_OK) {
        return status;
    }
    /* A finished put has only left our buffer. After the flush it is in the server's. */
    return finish(connection, "write a blob", ucp_ep_flush_nbx(endpoint, &defaults));
}

status_t connection_get(connection_t *connection, const remote_t *remote, void *bytes)
{
    return finish(connection, "read a blob",
                  ucp_get_nbx(connection->endpoint, bytes, remote->size, remote->address,
                              remote->rkey, &defaults));
}
