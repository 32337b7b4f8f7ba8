/*
 * A UCX server that takes its buffers from rmaheap, as docs/guide.md explains. The client puts
 * a request into a block of the server's, which sends it back from there.
 *
 * Both ends share this one thread, so the messages that your own protocol would carry are passed
 * by hand. Each has its own context and worker, and the bytes really go through UCX.
 *
 *     cc embedding.c $(pkg-config --cflags --libs rmaheap ucx) -o embedding && ./embedding
 */
#include <rmaheap_remote.h>
#include <ucp/api/ucp.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

enum {
    MAX_BYTES = 32 << 20,
    REPLY_TAG = 1,
};

struct end {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h endpoint; /* to the other end */
};

static struct end server, client;
static rmh_heap_t *heap;     /* the server's */
static rmh_peer_t *peer;     /* what the server knows of the client */
static rmh_remote_t *remote; /* what the client knows of the heap */

static const ucp_request_param_t defaults = {0};

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "embedding: failed: %s\n%s\n", condition, rmh_last_error());
        exit(EXIT_FAILURE);
    }
}

static void open_end(struct end *end)
{
    ucp_config_t *ucx_config;
    CHECK(ucp_config_read(NULL, NULL, &ucx_config) == UCS_OK);
    if (getenv("UCX_NET_DEVICES") == NULL) { /* stay off the network */
        CHECK(ucp_config_modify(ucx_config, "NET_DEVICES", "lo") == UCS_OK);
    }
    const ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_RMA,
        .mt_workers_shared = 1,
    };
    CHECK(ucp_init(&params, ucx_config, &end->context) == UCS_OK);
    ucp_config_release(ucx_config);
    CHECK(ucp_worker_create(end->context, &(ucp_worker_params_t){0}, &end->worker) == UCS_OK);
}

static void connect_ends(struct end *from, const struct end *to)
{
    ucp_address_t *address;
    size_t length;
    CHECK(ucp_worker_get_address(to->worker, &address, &length) == UCS_OK);
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                    .address = address};
    CHECK(ucp_ep_create(from->worker, &params, &from->endpoint) == UCS_OK);
    ucp_worker_release_address(to->worker, address);
}

/* One turn of each end's loop. */
static void progress(void)
{
    ucp_worker_progress(server.worker);
    CHECK(rmh_maintain(heap) == RMH_OK);

    ucp_worker_progress(client.worker);
}

static void finish(ucs_status_ptr_t request)
{
    CHECK(!UCS_PTR_IS_ERR(request));
    if (request != NULL) {
        while (ucp_request_check_status(request) == UCS_INPROGRESS) {
            progress();
        }
        CHECK(ucp_request_check_status(request) == UCS_OK);
        ucp_request_free(request);
    }
}

static void start(void)
{
    open_end(&server);
    const rmh_config_t config = {
        .struct_size = sizeof config,
        .ucp_context = server.context,
        .max_bytes = MAX_BYTES,
        .flags = RMH_MAINTAINED,
    };
    CHECK(rmh_heap_create(&config, &heap) == RMH_OK);

    open_end(&client);
    connect_ends(&client, &server);
    connect_ends(&server, &client);
    CHECK(rmh_peer_add(heap, 0, &peer) == RMH_OK);                               /* the server */
    CHECK(rmh_remote_create(client.worker, client.endpoint, &remote) == RMH_OK); /* the client */
}

static void pass_news(void)
{
    unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
    size_t length, ack_length;
    for (;;) {
        CHECK(rmh_peer_news(peer, news, sizeof news, &length) == RMH_OK); /* the server */
        if (length == 0) {
            break;
        }
        CHECK(rmh_remote_apply(remote, news, length, ack, &ack_length) == RMH_OK); /* the client */
        if (ack_length != 0) {
            CHECK(rmh_peer_acknowledge(peer, ack, ack_length) == RMH_OK); /* the server */
        }
    }
}

/* Zeroed, or a client that puts less than it asked for would be sent an earlier request. */
static rmh_status_t server_alloc(size_t size, rmh_block_t *block)
{
    rmh_status_t status;
    while ((status = rmh_alloc_block(heap, size, 0, RMH_ZERO, block)) == RMH_ERR_AGAIN) {
        progress(); /* a real server would put the request aside until the next turn */
    }
    return status;
}

static ucs_status_ptr_t server_send(const rmh_block_t *block, size_t size)
{
    const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH,
                                        .memh = block->region->memh};
    return ucp_tag_send_nbx(server.endpoint, block->address, size, REPLY_TAG, &params);
}

static void client_put(const rmh_descriptor_t *descriptor, const void *bytes, size_t size)
{
    rmh_target_t target;
    CHECK(rmh_resolve(remote, descriptor, 0, size, &target) == RMH_OK);
    finish(ucp_put_nbx(client.endpoint, bytes, size, target.address, target.rkey, &defaults));
    finish(ucp_ep_flush_nbx(client.endpoint, &defaults)); /* only now are the bytes there */
}

static void echo(const void *request, void *reply, size_t size)
{
    rmh_block_t block;
    rmh_descriptor_t descriptor;
    CHECK(server_alloc(size, &block) == RMH_OK);
    CHECK(rmh_describe(heap, block.address, size, &descriptor) == RMH_OK);
    pass_news(); /* after the allocation, and before the descriptor */
    client_put(&descriptor, request, size);

    ucs_status_ptr_t receive =
        ucp_tag_recv_nbx(client.worker, reply, size, REPLY_TAG, UINT64_MAX, &defaults);
    finish(server_send(&block, size));
    CHECK(rmh_free(heap, block.address) == RMH_OK);
    finish(receive);
}

/* Requests of growing size, so that the heap must grow too. No two hold the same bytes. */
static void echo_requests(void)
{
    static unsigned char request[MAX_BYTES / 4], reply[sizeof request];
    static uint32_t noise = 1;
    for (size_t size = 8; size <= sizeof request; size *= 16) {
        for (size_t i = 0; i < size; i++) {
            noise = noise * 1664525 + 1013904223;
            request[i] = noise >> 24;
        }
        echo(request, reply, size);
        CHECK(memcmp(request, reply, size) == 0);
    }
    rmh_stats_t stats = {.struct_size = sizeof stats};
    CHECK(rmh_heap_stats(heap, &stats) == RMH_OK && stats.pools > 1);
    printf("echoed up to %zu bytes from %zu regions\n", sizeof request, stats.pools);
}

/* Trimmed regions count against the cap until the client has dropped their keys. */
static void trim(void)
{
    CHECK(rmh_trim(heap, 0) > 0);
    CHECK(rmh_fits(heap, MAX_BYTES, 0) == RMH_ERR_AGAIN);
    pass_news();
    CHECK(rmh_fits(heap, MAX_BYTES, 0) == RMH_ERR_AGAIN); /* now it takes only growth */
}

static void meet_the_cap(void)
{
    rmh_block_t held, refused;
    CHECK(server_alloc(MAX_BYTES * 3 / 4, &held) == RMH_OK);
    CHECK(server_alloc(MAX_BYTES / 2, &refused) == RMH_ERR_FULL);
    printf("refused, as it should be: %s\n", rmh_last_error());
    CHECK(rmh_free(heap, held.address) == RMH_OK);
}

static void stop(void)
{
    rmh_remote_destroy(remote);
    finish(ucp_ep_close_nbx(client.endpoint, &defaults));
    finish(ucp_ep_close_nbx(server.endpoint, &defaults));
    rmh_peer_drop(peer);
    ucp_worker_destroy(server.worker);
    CHECK(rmh_heap_destroy(heap, RMH_REPORT_LEAKS) == RMH_OK);
    ucp_cleanup(server.context);

    ucp_worker_destroy(client.worker);
    ucp_cleanup(client.context);
}

int main(void)
{
    start();
    echo_requests();
    trim();
    echo_requests(); /* in new regions, with new keys */
    trim();
    meet_the_cap();
    stop();
    return EXIT_SUCCESS;
}
