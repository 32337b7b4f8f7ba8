/*
 * The transfers of a cache server, as docs/capacity.md explains. A value arrives as an active
 * message, by rendezvous, straight into one block or several pieces. The client reads it back on
 * loan. For eviction, see blobstore/server/cache.c.
 *
 * Both ends share this one thread, so news and descriptors are passed by hand. Each has its own
 * context and worker, and the bytes really go through UCX.
 *
 *     cc cache_server.c $(pkg-config --cflags --libs rmaheap ucx) -o cache_server
 */
#include <rmaheap_remote.h>
#include <ucp/api/ucp.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

enum {
    USUAL_BYTES = (256 << 10) + 64, /* a power of two and a header */
    USUAL_COUNT = 15,               /* fill the heap */
    MAX_BYTES = 4 << 20,
    MAX_PIECES = 8,
    MIN_PIECE = 64 << 10,
    PUT_ID = 1,
};

struct end {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h endpoint; /* to the other end */
};

struct value {
    size_t size;
    size_t count;
    rmh_block_t pieces[MAX_PIECES];
};

/* A put whose bytes are still with the client. */
struct offer {
    void *rendezvous;
    size_t size;
};

static struct end server, client;
static struct offer offer;
static rmh_heap_t *heap;     /* the server's */
static rmh_peer_t *peer;     /* what the server knows of the client */
static rmh_remote_t *remote; /* what the client knows of the heap */

static const ucp_request_param_t defaults = {0};

static void check(bool holds, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "cache_server: failed: %s\n%s\n", condition, rmh_last_error());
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
        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA,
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

static void progress(void)
{
    ucp_worker_progress(server.worker);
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

/* It runs inside ucp_worker_progress, so it leaves evicting and waiting to the server's loop. */
static ucs_status_t on_put(void *context, const void *header, size_t header_length, void *data,
                           size_t length, const ucp_am_recv_param_t *params)
{
    (void)header, (void)header_length; /* a real server finds the key here */
    CHECK(params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV);
    *(struct offer *)context = (struct offer){.rendezvous = data, .size = length};
    return UCS_INPROGRESS;
}

static void start(void)
{
    open_end(&server);
    const rmh_config_t config = {
        .struct_size = sizeof config,
        .ucp_context = server.context,
        .flags = RMH_FIXED,
        .max_bytes = MAX_BYTES,
        .exact_sizes = {USUAL_BYTES},
    };
    CHECK(rmh_heap_create(&config, &heap) == RMH_OK);
    const ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                      UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = PUT_ID,
        .cb = on_put,
        .arg = &offer,
    };
    CHECK(ucp_worker_set_am_recv_handler(server.worker, &handler) == UCS_OK);

    open_end(&client);
    connect_ends(&client, &server);
    connect_ends(&server, &client);
    CHECK(rmh_peer_add(heap, MAX_PIECES, &peer) == RMH_OK);
    CHECK(rmh_remote_create(client.worker, client.endpoint, &remote) == RMH_OK);

    /* A fixed heap's pools never change, so this is all the news that there will be. */
    unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
    size_t length, ack_length;
    do {
        CHECK(rmh_peer_news(peer, news, sizeof news, &length) == RMH_OK);
        CHECK(length == 0 || rmh_remote_apply(remote, news, length, ack, &ack_length) == RMH_OK);
    } while (length != 0);
}

/* Every piece is used whole, but for the last. */
static size_t piece_length(const struct value *value, size_t index, size_t offset)
{
    return index + 1 < value->count ? value->pieces[index].size : value->size - offset;
}

static void receive_block(void *rendezvous, const rmh_block_t *block, size_t size)
{
    const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_MEMH,
                                        .memh = block->region->memh};
    finish(ucp_am_recv_data_nbx(server.worker, rendezvous, block->address, size, &params));
}

static void receive_pieces(void *rendezvous, const struct value *value)
{
    ucp_dt_iov_t iov[MAX_PIECES];
    for (size_t i = 0, offset = 0; i < value->count; offset += iov[i++].length) {
        iov[i] = (ucp_dt_iov_t){value->pieces[i].address, piece_length(value, i, offset)};
    }
    const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE,
                                        .datatype = ucp_dt_make_iov()};
    finish(ucp_am_recv_data_nbx(server.worker, rendezvous, iov, value->count, &params));
}

static void server_receive(struct value *value)
{
    while (offer.rendezvous == NULL) {
        progress();
    }
    value->size = offer.size;
    CHECK(rmh_alloc_vector(heap, value->size, 0, MIN_PIECE, 0, value->pieces, MAX_PIECES,
                           &value->count) == RMH_OK);
    if (value->count == 1) {
        receive_block(offer.rendezvous, &value->pieces[0], value->size);
    } else {
        receive_pieces(offer.rendezvous, value);
    }
    offer.rendezvous = NULL;
}

static void server_lend(const struct value *value, rmh_descriptor_t *loans)
{
    for (size_t i = 0, offset = 0; i < value->count; i++) {
        size_t length = piece_length(value, i, offset);
        CHECK(rmh_retain(heap, value->pieces[i].address, NULL) == RMH_OK);
        CHECK(rmh_lend(peer, value->pieces[i].address, length, &loans[i]) == RMH_OK);
        offset += length;
    }
}

static void server_evict(const struct value *value)
{
    for (size_t i = 0; i < value->count; i++) {
        CHECK(rmh_free(heap, value->pieces[i].address) == RMH_OK);
    }
}

static void client_read(const rmh_descriptor_t *loans, size_t count, unsigned char *bytes)
{
    for (size_t i = 0; i < count; i++) {
        rmh_target_t target;
        CHECK(rmh_resolve(remote, &loans[i], 0, 0, &target) == RMH_OK);
        finish(ucp_get_nbx(client.endpoint, bytes, target.length, target.address, target.rkey,
                           &defaults));
        bytes += target.length;
        rmh_status_t status;
        while ((status = rmh_remote_free(remote, &loans[i])) == RMH_ERR_AGAIN) {
            progress();
        }
        CHECK(status == RMH_OK);
    }
    finish(ucp_ep_flush_nbx(client.endpoint, &defaults)); /* now the frees have arrived */
}

/* No two values hold the same bytes. */
static void put_and_get(struct value *value, size_t size)
{
    static unsigned char sent[MAX_BYTES], got[MAX_BYTES];
    static uint32_t noise = 1;
    for (size_t i = 0; i < size; i++) {
        noise = noise * 1664525 + 1013904223;
        sent[i] = noise >> 24;
    }
    const ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_AM_SEND_FLAG_RNDV};
    ucs_status_ptr_t put = ucp_am_send_nbx(client.endpoint, PUT_ID, NULL, 0, sent, size, &params);
    CHECK(!UCS_PTR_IS_ERR(put));
    server_receive(value);
    finish(put);

    rmh_descriptor_t loans[MAX_PIECES];
    server_lend(value, loans);
    client_read(loans, value->count, got);
    CHECK(memcmp(sent, got, size) == 0);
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
    struct value usual[USUAL_COUNT], large;
    for (size_t i = 0; i < USUAL_COUNT; i++) {
        put_and_get(&usual[i], USUAL_BYTES);
        CHECK(usual[i].count == 1);
    }
    for (size_t i = 1; i < USUAL_COUNT; i += 2) {
        server_evict(&usual[i]); /* which leaves much room, but no long run of it */
    }
    put_and_get(&large, 1000003);
    CHECK(large.count > 1);
    printf("verified %d values in a block each, and one in %zu pieces\n", USUAL_COUNT, large.count);

    server_evict(&large);
    for (size_t i = 0; i < USUAL_COUNT; i += 2) {
        server_evict(&usual[i]);
    }
    stop();
    return EXIT_SUCCESS;
}
