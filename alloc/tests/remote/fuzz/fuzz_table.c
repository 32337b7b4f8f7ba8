/*
 * A peer's table under any news and descriptors, with UCX mocked. What resolves lies inside a pool
 * that news has added and not retired, and has a live key. Every key is destroyed once.
 */
#include "alloc/backends/ucx/route.h"
#include "alloc/remote/wire/news.h"
#include "alloc/remote/wire/ring.h"
#include "alloc/remote/wire/wire.h"
#include "alloc/tests/remote/fuzz/fuzz.h"

#include <ucp/api/ucp.h>

enum {
    INPUT_MAX = 4096
};

/* What the table should know. A retired pool has the id 0. */
static struct model {
    struct news_pool pools[INPUT_MAX / NEWS_ADDED_BYTES];
    size_t pool_count;
    struct ring ring;
    size_t live_keys;
    int steps_to_connect;
} model;

/* Keys are on the C heap, so that ASan sees one that is used or destroyed after its end. */
struct ucp_rkey {
    bool live;
};

/* The connection connects at a step that the input's length chooses. */
struct connection connection_open(ucp_ep_h endpoint)
{
    return (struct connection){.endpoint = endpoint};
}

void connection_close(const struct connection *connection)
{
    (void)connection;
}

ucs_status_t connection_state(const struct connection *connection)
{
    (void)connection;
    return model.steps_to_connect > 0 ? UCS_INPROGRESS : UCS_OK;
}

bool connection_keeps_order(const struct connection *connection)
{
    (void)connection;
    return true;
}

/* A key that starts with 0 does not unpack. */
ucs_status_t ucp_ep_rkey_unpack(ucp_ep_h ep, const void *rkey_buffer, ucp_rkey_h *rkey_p)
{
    (void)ep;
    if (*(const unsigned char *)rkey_buffer == 0) {
        return UCS_ERR_INVALID_PARAM;
    }
    *rkey_p = malloc(sizeof **rkey_p);
    expect(*rkey_p);
    (*rkey_p)->live = true;
    model.live_keys++;
    return UCS_OK;
}

void ucp_rkey_destroy(ucp_rkey_h rkey)
{
    model.live_keys--;
    free(rkey);
}

ucs_status_t ucp_rkey_ptr(ucp_rkey_h rkey, uint64_t raddr, void **addr_p)
{
    (void)raddr;
    (void)addr_p;
    expect(rkey->live);
    return UCS_ERR_UNREACHABLE;
}

ucs_status_ptr_t ucp_put_nbx(ucp_ep_h ep, const void *buffer, size_t count, uint64_t remote_addr,
                             ucp_rkey_h rkey, const ucp_request_param_t *param)
{
    (void)ep;
    (void)buffer;
    (void)param;
    expect(rkey->live && remote_addr >= model.ring.address);
    expect(wire_within(remote_addr - model.ring.address, count, ring_bytes(&model.ring)));
    return NULL;
}

static struct news_pool *known_pool(uint64_t id)
{
    for (size_t i = 0; i < model.pool_count; i++) {
        if (model.pools[i].id == id) {
            return &model.pools[i];
        }
    }
    return NULL;
}

/* The address by which the route's key knows a region. */
static uint64_t base_in(const struct news *news, const unsigned char *key, size_t length,
                        uint64_t base)
{
    struct key_list *list;
    struct news_pool region = {.base = base, .key = key, .key_length = length};
    expect(keys_read(news, &region, &list) == RMH_OK);
    const struct listed_key *listed = keys_find(list, ANY_REGISTRATION, RMH_KIND_UCX);
    expect(listed);
    base = listed->remote_base;
    free(list);
    return base;
}

static void follow(const struct news *news)
{
    if (news->handshake_length != 0) {
        expect(ring_read_handshake(news->handshake, news->handshake_length, &model.ring) == RMH_OK);
        model.ring.address =
            base_in(news, news->handshake + RING_HANDSHAKE_BYTES,
                    news->handshake_length - RING_HANDSHAKE_BYTES, model.ring.address);
    }
    for (size_t i = 0; i < news->retired_count; i++) {
        struct news_pool *pool = known_pool(news_retired(news, i));
        expect(pool);
        pool->id = 0;
    }
    const unsigned char *cursor = news->added;
    for (size_t i = 0; i < news->added_count; i++) {
        struct news_pool pool = news_next_added(&cursor);
        expect(!known_pool(pool.id));
        pool.base = base_in(news, pool.key, pool.key_length, pool.base);
        model.pools[model.pool_count++] = pool;
    }
}

static void apply(rmh_remote_t *remote, const uint8_t *bytes, size_t size)
{
    unsigned char *forged = forge(bytes, size, WIRE_NEWS);
    unsigned char ack[RMH_ACK_BYTES];
    size_t ack_length;
    size_t keys_before = model.live_keys;
    if (accepted(rmh_remote_apply(remote, forged, size, ack, &ack_length))) {
        struct news news;
        expect(news_decode(forged, size, &news) == RMH_OK);
        expect((ack_length != 0) == (news.retired_count != 0));
        follow(&news);
    } else {
        expect(ack_length == 0 && model.live_keys == keys_before);
    }
    free(forged);
}

static void resolve(rmh_remote_t *remote, const rmh_descriptor_t *descriptor, uint64_t offset,
                    uint64_t length)
{
    rmh_target_t target;
    if (accepted(rmh_resolve(remote, descriptor, offset, length, &target))) {
        struct descriptor fields;
        expect(descriptor_decode(descriptor, &fields) == RMH_OK);
        const struct news_pool *pool = known_pool(fields.pool_id);
        expect(pool && target.rkey->live && target.address >= pool->base);
        expect(wire_within(target.address - pool->base, target.length, pool->length));
        expect(length <= target.length && target.length <= fields.length);
    }
}

static void take_step(rmh_remote_t *remote, enum step step, const uint8_t *bytes, size_t size)
{
    rmh_descriptor_t descriptor;
    if (step == STEP_APPLY) {
        apply(remote, bytes, size);
    } else if (size >= sizeof descriptor) {
        memcpy(descriptor.bytes, bytes, sizeof descriptor);
        const uint8_t *range = bytes + sizeof descriptor;
        if (step == STEP_FREE) {
            accepted(rmh_remote_free(remote, &descriptor));
        } else if (size >= sizeof descriptor + 16) {
            resolve(remote, &descriptor, wire_get64(range), wire_get64(range + 8));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > INPUT_MAX) {
        return 0;
    }
    model = (struct model){.steps_to_connect = (int)(size % 4)};
    rmh_remote_t *remote;
    void *unused = &model;
    expect(rmh_remote_create(unused, unused, &remote) == RMH_OK);
    for (size_t at = 0; at + 2 <= size && at + 2 + data[at + 1] <= size; at += 2 + data[at + 1]) {
        take_step(remote, data[at] % STEP_KINDS, data + at + 2, data[at + 1]);
        model.steps_to_connect--;
    }
    rmh_remote_destroy(remote);
    expect(model.live_keys == 0);
    return 0;
}
