/*
 * On a context of the caller's, whose registration cache is on, a pool that the heap releases is
 * unpinned and its key is revoked. With the argument "libfabric" each case runs after a libfabric
 * domain has taken munmap from UCX, so that the cache hears of no unmap.
 */
#include "device.h"
#include "peer.h"
#include "support/endpoint.h"
#include "support/fixture.h"

#include <rdma/fi_domain.h>
#include <rmaheap_ucx.h>
#include <string.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>

#define POOL (4 * MIB)

static ucp_context_h context;
static struct peer peer;

static void assert_pinned(size_t bytes)
{
    assert_int_equal(pinned_bytes(), bytes);
}

static ucp_rkey_h unpack(const void *packed)
{
    return peer_unpack(&peer, &(rmh_region_t){.rkey = packed});
}

static void assert_put_lands(void *address, ucp_rkey_h key)
{
    static uint64_t word;
    assert_int_equal(peer_put(&peer, ++word, address, key), UCS_OK);
    assert_int_equal(*(volatile uint64_t *)address, word);
}

/*
 * Connects the peer to the context. A first put lets UCX pin what the connection needs. The heap
 * grows before the workers open, so that they get no stale registration from the last case's.
 */
static int connect_peer(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(context);
    rmh_block_t block = must_alloc_block(heap, 64);
    peer.owner = worker_open(context);
    peer.worker = worker_open(peer.context);
    peer.endpoint = endpoint_between(peer.worker, peer.owner, UCP_ERR_HANDLING_MODE_PEER);
    ucp_rkey_h key = unpack(block.region->rkey);
    assert_put_lands(block.address, key);
    ucp_rkey_destroy(key);
    return rmh_heap_destroy(heap, RMH_FORCE);
}

static int disconnect_peer(void **state)
{
    (void)state;
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    request_finish(ucp_ep_close_nbx(peer.endpoint, &force), peer.worker, peer.owner);
    ucp_worker_destroy(peer.worker);
    ucp_worker_destroy(peer.owner);
    return 0;
}

static rmh_heap_t *open_heap(uint64_t placement, uint64_t flags)
{
    return heap_open_with(CONFIG(.ucp_context = context, .max_bytes = 4 * POOL,
                                 .placement = placement, .flags = flags));
}

static rmh_heap_t *open_with_registration(void)
{
    rmh_registration_t registration;
    assert_ok(rmh_ucx_registration(context, &registration));
    return heap_open_with(CONFIG(.flags = RMH_NO_UCX, .max_bytes = 4 * POOL,
                                 .registrations = &registration, .registration_count = 1));
}

static ucp_rkey_h key_of(rmh_block_t block)
{
    return unpack(block.region->rkey ? block.region->rkey : block.region->keys[0].packed);
}

static void assert_revoked(void *address, ucp_rkey_h key)
{
    assert_int_not_equal(peer_put(&peer, 0, address, key), UCS_OK);
    ucp_rkey_destroy(key);
}

/* A regrown pool usually has the address of the last one. */
static void check_trim_and_regrowth(rmh_heap_t *heap)
{
    size_t empty = pinned_bytes();
    rmh_block_t kept = must_alloc_block(heap, POOL);
    ucp_rkey_h kept_key = key_of(kept);
    size_t with_kept = pinned_bytes();
    ucp_rkey_h key = NULL;
    rmh_block_t block;
    for (int round = 0; round < 3; round++) {
        if (key) {
            ucp_rkey_destroy(key);
        }
        block = must_alloc_block(heap, kept.region->length);
        key = key_of(block);
        assert_put_lands(block.address, key);
        assert_pinned(empty + stats_of(heap).registered_bytes);
        assert_ok(rmh_free(heap, block.address));
        assert_true(rmh_trim(heap, 0) >= POOL);
        assert_pinned(with_kept);
        assert_put_lands(kept.address, kept_key);
    }
    ucp_rkey_destroy(kept_key);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_pinned(empty);
    assert_revoked(block.address, key);
}

static void trim_revokes_a_pool_that_ucx_allocated(void **state)
{
    (void)state;
    check_trim_and_regrowth(open_heap(0, 0));
}

static void trim_revokes_a_pool_that_the_heap_mapped(void **state)
{
    (void)state;
    check_trim_and_regrowth(open_heap(RMH_PLACE_EXPANDABLE, 0));
}

static void trim_revokes_a_pool_on_a_further_context(void **state)
{
    (void)state;
    check_trim_and_regrowth(open_with_registration());
}

static void recycling_keeps_the_pinned_bytes_within_the_cap(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_heap(0, RMH_RECYCLE_POOLS);
    size_t empty = pinned_bytes();
    for (size_t size = 2 * POOL + MIB; size <= 4 * POOL; size += MIB) {
        assert_ok(rmh_free(heap, must_alloc_block(heap, size).address));
        assert_pinned(empty + stats_of(heap).registered_bytes);
    }
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void *map_anonymous(void *hint, size_t length)
{
    void *start = mmap(hint, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(start != MAP_FAILED);
    return start;
}

/* The range stays mapped, so no patch of munmap could tell the cache. */
static void destroy_revokes_an_adopted_range(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_heap(0, 0);
    size_t empty = pinned_bytes();
    void *range = map_anonymous(NULL, POOL);
    assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = range, .length = POOL}, 0));
    ucp_rkey_h key = unpack(rmh_region_of(heap, range)->rkey);
    assert_put_lands(range, key);
    assert_ok(rmh_heap_destroy(heap, 0));
    assert_pinned(empty);
    assert_revoked(range, key);
    munmap(range, POOL);
}

/* The program registers a buffer there, and unmaps it. */
static void leave_in_cache(void *address, size_t length)
{
    assert_ptr_equal(map_anonymous(address, length), address);
    ucp_mem_map_params_t buffer = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                 UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                   .address = address,
                                   .length = length};
    ucp_mem_h memh;
    assert_int_equal(ucp_mem_map(context, &buffer, &memh), UCS_OK);
    ucp_mem_unmap(context, memh);
    munmap(address, length);
}

static void pool_where_a_cached_buffer_was_gets_the_writes(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_heap(0, 0);
    void *address = MAP_FAILED; /* no pool is there */
    int reuses = 0;
    for (int round = 0; round < 4; round++) {
        rmh_block_t block = must_alloc_block(heap, 4 * POOL);
        reuses += block.address == address;
        address = block.address;
        ucp_rkey_h key = key_of(block);
        assert_put_lands(address, key);
        ucp_rkey_destroy(key);
        assert_ok(rmh_free(heap, address));
        assert_int_equal(rmh_trim(heap, 0), 4 * POOL);
        leave_in_cache(address, 4 * POOL);
    }
    assert_int_not_equal(reuses, 0);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void range_adopted_where_a_cached_buffer_was_gets_the_writes(void **state)
{
    (void)state;
    rmh_heap_t *heap = open_heap(0, 0);
    void *range = map_anonymous(NULL, POOL);
    munmap(range, POOL);
    leave_in_cache(range, POOL);
    assert_ptr_equal(map_anonymous(range, POOL), range);
    assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = range, .length = POOL}, 0));
    ucp_rkey_h key = unpack(rmh_region_of(heap, range)->rkey);
    assert_put_lands(range, key);
    ucp_rkey_destroy(key);
    assert_ok(rmh_heap_destroy(heap, 0));
    munmap(range, POOL);
}

/* The domain stays open until the program ends. */
static int let_libfabric_patch_munmap(void **state)
{
    (void)state;
    struct fi_info *hints = fi_allocinfo();
    hints->fabric_attr->prov_name = strdup("verbs");
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->ep_attr->type = FI_EP_MSG;
    hints->mode = ~UINT64_C(0);
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    assert_int_equal(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info), 0);
    assert_int_equal(fi_fabric(info->fabric_attr, &fabric, NULL), 0);
    assert_int_equal(fi_domain(fabric, info, &domain, NULL), 0);
    assert_int_not_equal(ucm_test_events(UCM_EVENT_VM_UNMAPPED), UCS_OK);
    fi_freeinfo(hints);
    return 0;
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, connect_peer, disconnect_peer)

int main(int count, char **arguments)
{
    skip_without_verbs();
    context = ucx_context_open(true);
    peer.context = ucx_context_open(false);
    bool with_libfabric = count > 1 && strcmp(arguments[1], "libfabric") == 0;
    const struct CMUnitTest tests[] = {
        CASE(trim_revokes_a_pool_that_ucx_allocated),
        CASE(trim_revokes_a_pool_that_the_heap_mapped),
        CASE(trim_revokes_a_pool_on_a_further_context),
        CASE(recycling_keeps_the_pinned_bytes_within_the_cap),
        CASE(destroy_revokes_an_adopted_range),
        CASE(pool_where_a_cached_buffer_was_gets_the_writes),
        CASE(range_adopted_where_a_cached_buffer_was_gets_the_writes),
    };
    return cmocka_run_group_tests(tests, with_libfabric ? let_libfabric_patch_munmap : NULL, NULL);
}
