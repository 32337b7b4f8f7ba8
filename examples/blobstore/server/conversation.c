#include "server/conversation.h"

#include "common/channel.h"

#include <err.h>
#include <string.h>

enum {
    GREETING_MS = 5000,
    FAREWELL_MS = 1000
};

/* Below, STATUS_OK means "go on", and any other status is why the connection ends. */
static status_t status_of(channel_result_t result)
{
    if (result == CHANNEL_STOPPED) {
        return STATUS_STOPPING;
    }
    return result == CHANNEL_OK ? STATUS_OK : STATUS_BROKEN;
}

static status_t receive(channel_t *channel, request_t *request, deadline_t deadline)
{
    uint8_t bytes[REQUEST_BYTES];
    status_t status = status_of(channel_read(channel, bytes, sizeof bytes, deadline));
    if (status != STATUS_OK) {
        return status;
    }
    return request_decode(bytes, request) ? STATUS_OK : STATUS_MALFORMED;
}

static status_t respond(channel_t *channel, const answer_t *answer, deadline_t deadline)
{
    uint8_t bytes[REPLY_BYTES + MAX_PAYLOAD_BYTES];
    size_t length = answer->reply.payload_length;
    if (length > MAX_PAYLOAD_BYTES) {
        warnx("cannot send %zu bytes in a reply; name fewer devices in UCX_NET_DEVICES", length);
        return STATUS_BROKEN;
    }
    reply_encode(&answer->reply, bytes);
    if (length > 0) {
        memcpy(bytes + REPLY_BYTES, answer->payload, length);
    }
    return status_of(channel_write(channel, bytes, REPLY_BYTES + length, deadline));
}

static status_t offer_worker(channel_t *channel, ucp_context_h context, deadline_t deadline)
{
    ucp_address_t *address;
    size_t length;
    ucs_status_t failure = channel_start_worker(channel, context);
    if (failure == UCS_OK) {
        failure = ucp_worker_get_address(channel->worker, &address, &length);
    }
    if (failure != UCS_OK) {
        warnx("cannot start a UCX worker: %s", ucs_status_string(failure));
        return STATUS_BUSY;
    }
    const answer_t answer = {.reply.payload_length = length, .payload = address};
    status_t status = respond(channel, &answer, deadline);
    ucp_worker_release_address(channel->worker, address);
    return status;
}

static status_t greet(channel_t *channel, ucp_context_h context, client_t *client)
{
    deadline_t deadline = deadline_after(GREETING_MS);
    request_t request;
    status_t status = receive(channel, &request, deadline);
    if (status != STATUS_OK) {
        return status;
    }
    if (request.operation != OP_HELLO) {
        return STATUS_MALFORMED;
    }
    client->peer = buffers_add_peer(client->store->buffers, MAX_LEASES);
    return client->peer != NULL ? offer_worker(channel, context, deadline) : STATUS_BUSY;
}

/* From here on we move this client's bytes ourselves, so it is no peer of the heap. */
static status_t start_stream(channel_t *channel, client_t *client, uint64_t length)
{
    uint8_t address[MAX_PAYLOAD_BYTES];
    if (length == 0 || length > sizeof address || client->peer == NULL ||
        client->tally.requests != 0) {
        return STATUS_MALFORMED;
    }
    status_t status = status_of(channel_read(channel, address, length, NO_DEADLINE));
    if (status != STATUS_OK) {
        return status;
    }
    ucs_status_t failure = channel_start_stream(channel, address);
    if (failure != UCS_OK) {
        warnx("cannot reach a client through UCX: %s", ucs_status_string(failure));
        return STATUS_BUSY;
    }
    rmh_peer_drop(client->peer);
    client->peer = NULL;
    return respond(channel, &(answer_t){0}, NO_DEADLINE);
}

static status_t send_news(channel_t *channel, rmh_peer_t *peer)
{
    status_t status = STATUS_OK;
    while (peer != NULL && status == STATUS_OK) {
        uint8_t news[RMH_NEWS_BYTES];
        size_t length;
        if (rmh_peer_news(peer, news, sizeof news, &length) != RMH_OK) {
            warnx("%s", rmh_last_error());
            return STATUS_BROKEN;
        }
        if (length == 0) {
            break;
        }
        const answer_t answer = {.reply = {.status = STATUS_NEWS, .payload_length = length},
                                 .payload = news};
        status = respond(channel, &answer, NO_DEADLINE);
    }
    return status;
}

static status_t take_acknowledgement(channel_t *channel, rmh_peer_t *peer, uint64_t length)
{
    uint8_t ack[RMH_ACK_BYTES];
    if (peer == NULL || length > sizeof ack) {
        return STATUS_MALFORMED;
    }
    status_t status = status_of(channel_read(channel, ack, length, NO_DEADLINE));
    if (status != STATUS_OK) {
        return status;
    }
    return rmh_peer_acknowledge(peer, ack, length) == RMH_OK ? STATUS_OK : STATUS_MALFORMED;
}

static status_t transfer(channel_t *channel, uint64_t operation, void *bytes, size_t length)
{
    return status_of(operation == OP_WRITE ? channel_receive(channel, bytes, length, NO_DEADLINE)
                                           : channel_send(channel, bytes, length, NO_DEADLINE));
}

static status_t serve_one(channel_t *channel, client_t *client)
{
    request_t request;
    status_t status = receive(channel, &request, NO_DEADLINE);
    if (status != STATUS_OK) {
        return status;
    }
    if (request.operation == OP_ACKNOWLEDGE) {
        return take_acknowledgement(channel, client->peer, request.size);
    }
    if (request.operation == OP_STREAM) {
        return start_stream(channel, client, request.size);
    }
    answer_t answer = store_serve(client, &request);
    if (answer.reply.status == STATUS_MALFORMED) {
        return STATUS_MALFORMED;
    }
    /* Serving may have grown the heap, and a descriptor must follow the news of its pool. */
    status = send_news(channel, client->peer);
    if (status == STATUS_OK) {
        status = respond(channel, &answer, NO_DEADLINE);
    }
    if (status == STATUS_OK && answer.transfer != NULL) {
        status = transfer(channel, request.operation, answer.transfer, answer.reply.size);
    }
    return status;
}

/* Gives the reason, then a moment for the client to finish its transfer and hang up. */
static void say_farewell(channel_t *channel, status_t reason)
{
    deadline_t deadline = deadline_after(FAREWELL_MS);
    channel->stop_fd = -1;
    bool open = respond(channel, &(answer_t){.reply.status = reason}, deadline) == STATUS_OK;
    while (open) {
        uint8_t ignored[REQUEST_BYTES];
        open = channel_read(channel, ignored, sizeof ignored, deadline) == CHANNEL_OK;
    }
}

tally_t conversation_run(const service_t *service, int socket)
{
    channel_t channel = channel_open(socket, service->stop_fd);
    client_t client = {.store = &service->store};
    status_t status = greet(&channel, service->context, &client);
    while (status == STATUS_OK) {
        status = serve_one(&channel, &client);
    }
    if (status != STATUS_BROKEN) {
        say_farewell(&channel, status);
    }
    /* The worker goes first: a transfer under way must not touch a buffer that is reused. */
    channel_close(&channel);
    store_take_back(&client);
    return client.tally;
}

void conversation_refuse(int socket)
{
    channel_t channel = channel_open(socket, -1);
    respond(&channel, &(answer_t){.reply.status = STATUS_BUSY}, deadline_after(0));
    channel_close(&channel);
}
