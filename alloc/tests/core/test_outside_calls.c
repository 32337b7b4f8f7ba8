/* When the heap calls UCX or takes a lock, as seen by interposing on both. */

#include <sys/resource.h>

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/interpose.h"
#include "support/random.h"

/* Allocates, looks up and frees more blocks than a cache holds, of sizes from every path. */
static void serve_transfers(rmh_heap_t *heap, random_t *random)
{
    void *held[300];
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        held[i] = rmh_alloc(heap, i % 100 == 0 ? 3 * MIB : random_size(random, 17));
        rmh_block_t block;
        assert_ok(rmh_block_of(heap, held[i], &block));
        assert_ptr_equal(rmh_region_of(heap, held[i]), block.region);
        assert_non_null(block.region->rkey);
        assert_ok(try_alloc(heap, 100, (size_t)64 << i % 10, RMH_NO_WAIT));
    }
    for (size_t i = 0; i < COUNT_OF(held); i++) {
        assert_ok(rmh_free(heap, held[i]));
    }
}

static void warm_heap_takes_no_lock_and_never_calls_ucx(void **state)
{
    (void)state;
    static const uint64_t modes[] = {0, RMH_NO_CACHE};
    random_t random = random_from_environment();
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        outside_calls = (outside_calls_t){0};
        rmh_config_t config =
            CONFIG(.initial_bytes = 128 * MIB, .flags = modes[mode] | RMH_IGNORE_ENV);
        rmh_heap_t *heap = NULL;
        assert_ok(rmh_heap_create(&config, &heap));
        assert_ok(rmh_thread_attach(heap));
        /* Setting up does both, which shows that the counters see the libraries' calls. */
        assert_true(outside_calls.locks > 0 && outside_calls.ucx > 0);

        outside_calls = (outside_calls_t){0};
        for (size_t round = 0; round < 20; round++) {
            serve_transfers(heap, &random);
            rmh_cache_flush(heap);
        }
        assert_int_equal(outside_calls.locks, 0);
        assert_int_equal(outside_calls.ucx, 0);
        assert_ok(rmh_heap_destroy(heap, 0));
    }
}

static void alternating_between_warm_heaps_takes_no_lock_and_never_calls_the_provider(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    fake_provider_t fakes[12];
    rmh_heap_t *heaps[COUNT_OF(fakes)];
    for (size_t i = 0; i < COUNT_OF(fakes); i++) {
        heaps[i] = heap_open(&fakes[i], CONFIG(.initial_bytes = 128 * MIB));
        assert_ok(rmh_thread_attach(heaps[i]));
    }
    outside_calls = (outside_calls_t){0};
    for (size_t turn = 0; turn < 3 * COUNT_OF(fakes); turn++) {
        serve_transfers(heaps[turn % COUNT_OF(fakes)], &random);
    }
    assert_int_equal(outside_calls.locks, 0);
    for (size_t i = 0; i < COUNT_OF(fakes); i++) {
        assert_int_equal(fakes[i].attempts, 1);
        heap_close(heaps[i], &fakes[i]);
    }
}

static void assert_ucx_got_everything_back(void)
{
    assert_int_equal(outside_calls.unmaps, outside_calls.maps);
    assert_int_equal(outside_calls.key_releases, outside_calls.key_packs);
}

static void each_pool_is_mapped_once_and_its_key_packed_once(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    outside_calls = (outside_calls_t){0};
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, 64 * KIB, 400);
    size_t pools = stats_of(heap).pools;
    assert_true(pools > 1);
    assert_int_equal(outside_calls.maps, pools);
    assert_int_equal(outside_calls.key_packs, pools);
    blocks_free_all(&blocks, heap);
    assert_ok(rmh_heap_destroy(heap, 0));
    assert_ucx_got_everything_back();
}

static void refusal_by_ucx_names_the_memlock_limit_and_is_not_final(void **state)
{
    (void)state;
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &usual), 0);
    struct rlimit low = {usual.rlim_max < 64 * KIB ? usual.rlim_max : 64 * KIB, usual.rlim_max};
    rmh_heap_t *heap = ucx_heap_open(NULL);
    outside_calls = (outside_calls_t){0};

    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &low), 0);
    refuse_ucp_mem_map = true;
    rmh_status_t status = try_alloc(heap, MIB, 0, 0);
    refuse_ucp_mem_map = false;
    assert_status(status, RMH_ERR_REGISTER);
    assert_error_mentions("RLIMIT_MEMLOCK");
    assert_error_mentions("ulimit -l");
    assert_in_range(outside_calls.ucx, 1, 32);
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &usual), 0);

    assert_ok(try_alloc(heap, MIB, 0, 0));
    assert_ok(rmh_heap_destroy(heap, 0));
    assert_ucx_got_everything_back();
}

static void pool_whose_key_cannot_be_packed_is_unmapped(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    outside_calls = (outside_calls_t){0};
    refuse_ucp_rkey_pack = true;
    rmh_status_t status = try_alloc(heap, MIB, 0, 0);
    refuse_ucp_rkey_pack = false;
    assert_int_not_equal(status, RMH_OK);
    assert_true(outside_calls.maps > 0);
    assert_ucx_got_everything_back();
    assert_ok(try_alloc(heap, MIB, 0, 0));
    assert_ok(rmh_heap_destroy(heap, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warm_heap_takes_no_lock_and_never_calls_ucx),
        cmocka_unit_test(alternating_between_warm_heaps_takes_no_lock_and_never_calls_the_provider),
        cmocka_unit_test(each_pool_is_mapped_once_and_its_key_packed_once),
        cmocka_unit_test(refusal_by_ucx_names_the_memlock_limit_and_is_not_final),
        cmocka_unit_test(pool_whose_key_cannot_be_packed_is_unmapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
