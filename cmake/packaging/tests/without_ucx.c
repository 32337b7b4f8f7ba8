/* hello for a build without UCX: what needs UCX is refused with the remedy, and the rest works. */
#include <rmaheap_symmetric.h>
#include <rmaheap_ucx.h>

#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)
#define REFUSED(call, remedy)                                                                      \
    check((call) == RMH_ERR_UNSUPPORTED && strstr(rmh_last_error(), "-DRMH_WITH_UCX=ON") &&        \
              strstr(rmh_last_error(), remedy),                                                    \
          #call)

static void check(int holds, const char *text)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\nlast error: %s\n", text, rmh_last_error());
        exit(EXIT_FAILURE);
    }
}

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    (void)self, (void)region;
    keys->remote_key = 7;
    return RMH_OK;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    (void)self, (void)region, (void)keys;
}

static void *at(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

static rmh_status_t write_word(void *context, uint64_t address, uint64_t key, uint64_t word)
{
    (void)context, (void)key;
    memcpy(at(address), &word, sizeof word);
    return RMH_OK;
}

static void check_refusals(rmh_heap_t *heap, void *address)
{
    rmh_heap_t *other = heap;
    REFUSED(rmh_heap_create(NULL, &other), "RMH_NO_UCX");
    rmh_remote_t *remote = address;
    REFUSED(rmh_remote_create(NULL, NULL, &remote), "rmh_remote_create_on");
    REFUSED(rmh_ucx_remote_create(NULL, NULL, 0, NULL), "rmh_remote_create_on");
    REFUSED(rmh_ucx_registration(NULL, NULL), "another kind");
    REFUSED(rmh_free_after_flush(heap, address, NULL, NULL, NULL, NULL), "rmh_free_deferred");
    rmh_symmetric_t *symmetric = address;
    REFUSED(rmh_symmetric_create(NULL, &symmetric), "rmh_symmetric_create");
    REFUSED(rmh_symmetric_barrier(NULL), "rmh_symmetric_barrier");
    CHECK(!other && !remote && !symmetric && !rmh_heap_ucp_context(heap));
}

static void peer_reads_and_frees(rmh_heap_t *heap, void *address, size_t length)
{
    rmh_peer_t *peer;
    rmh_remote_t *remote;
    rmh_transport_t transport = {
        .struct_size = sizeof transport, .kind = RMH_KIND_USER, .write = write_word};
    rmh_descriptor_t descriptor;
    CHECK(rmh_peer_add(heap, 1, &peer) == RMH_OK);
    CHECK(rmh_remote_create_on(&transport, &remote) == RMH_OK);
    CHECK(rmh_lend(peer, address, length, &descriptor) == RMH_OK);
    for (;;) {
        unsigned char news[RMH_NEWS_BYTES], ack[RMH_ACK_BYTES];
        size_t news_length, ack_length;
        CHECK(rmh_peer_news(peer, news, sizeof news, &news_length) == RMH_OK);
        if (news_length == 0) {
            break;
        }
        CHECK(rmh_remote_apply(remote, news, news_length, ack, &ack_length) == RMH_OK);
    }
    rmh_keyed_target_t target;
    CHECK(rmh_resolve_key(remote, &descriptor, 0, length, 0, &target) == RMH_OK);
    CHECK(target.key == 7 && puts(at(target.address)) >= 0);
    CHECK(rmh_remote_free(remote, &descriptor) == RMH_OK && rmh_collect(heap) == 1);
    rmh_remote_destroy(remote);
}

int main(void)
{
    static const char TEXT[] = "hello from registered memory";
    rmh_registration_t registration = {.attach = attach, .detach = detach, .kind = RMH_KIND_USER};
    rmh_config_t config = {.struct_size = sizeof config,
                           .flags = RMH_NO_UCX,
                           .registrations = &registration,
                           .registration_count = 1};
    rmh_heap_t *heap;
    rmh_block_t block;
    CHECK(rmh_heap_create(&config, &heap) == RMH_OK);
    CHECK(rmh_alloc_block(heap, sizeof TEXT, 0, 0, &block) == RMH_OK);
    memcpy(block.address, TEXT, sizeof TEXT);
    check_refusals(heap, block.address);
    peer_reads_and_frees(heap, block.address, sizeof TEXT);
    CHECK(rmh_heap_destroy(heap, 0) == RMH_OK);
    return 0;
}
