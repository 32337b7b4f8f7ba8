/* Giving memory back: flushing a cache, trimming a heap, destroying it. */

#include "support/blocks.h"
#include "support/fixture.h"

/* A heap of eight empty pools of 2 MiB. */
static rmh_heap_t *open_eight_pools(fake_provider_t *fake)
{
    rmh_heap_t *heap = heap_open(fake, CONFIG(.max_bytes = 16 * MIB, .max_pool_bytes = 2 * MIB));
    assert_int_equal(count_that_fit(heap, 2 * MIB), 8);
    return heap;
}

static void flush_empties_the_cache_of_the_caller_only(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_cache_flush(heap);
    sleeper_t sleeper;
    sleeper_start(&sleeper, heap, 64);
    size_t sleepers_bytes = stats_of(heap).cached_bytes;
    assert_true(sleepers_bytes > 0);

    assert_ok(rmh_free(heap, sleeper.block));
    assert_ok(try_alloc(heap, KIB, 0, 0));
    assert_true(stats_of(heap).cached_bytes > sleepers_bytes);
    rmh_cache_flush(heap);
    assert_int_equal(stats_of(heap).cached_bytes, sleepers_bytes);
    sleeper_finish(&sleeper);
    heap_close(heap, &fake);
}

static void trim_reaches_the_cache_of_a_sleeping_thread(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    sleeper_t sleeper;
    sleeper_start(&sleeper, heap, 64);
    assert_ok(rmh_free(heap, sleeper.block));
    size_t registered = fake.bytes;
    assert_int_equal(rmh_trim(heap, 0), registered);
    assert_int_equal(fake.bytes, 0);
    assert_int_equal(stats_of(heap).cached_bytes, 0);
    assert_int_equal(stats_of(heap).pools, 0);
    assert_null(rmh_region_of(heap, sleeper.block));
    assert_status(rmh_free(heap, sleeper.block), RMH_ERR_NOT_FOUND);
    sleeper_finish(&sleeper);
    heap_close(heap, &fake);
}

static void trim_keeps_as_many_bytes_as_asked(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_eight_pools(&fake);
    assert_int_equal(rmh_trim(heap, SIZE_MAX), 0);
    assert_int_equal(rmh_trim(heap, 16 * MIB), 0);
    assert_int_equal(rmh_trim(heap, 10 * MIB), 6 * MIB);
    assert_int_equal(rmh_trim(heap, 4 * MIB + 1), 4 * MIB);
    assert_int_equal(fake.bytes, 6 * MIB);
    assert_int_equal(rmh_trim(heap, 0), 6 * MIB);
    assert_int_equal(rmh_trim(heap, 0), 0);
    assert_int_equal(count_that_fit(heap, 2 * MIB), 8);
    heap_close(heap, &fake);
}

static void trim_spares_a_pool_with_one_live_block(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = open_eight_pools(&fake);
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, 1, 0, 0, &block));
    assert_int_equal(rmh_trim(heap, 0), 14 * MIB);
    assert_ptr_equal(rmh_region_of(heap, block.address), block.region);
    assert_ok(try_alloc(heap, 4 * KIB, 0, RMH_NO_WAIT));
    assert_ok(rmh_free(heap, block.address));
    heap_close(heap, &fake);
}

static void pools_come_and_go_without_reusing_ids_or_piling_up_metadata(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    uint64_t ids[100];
    size_t metadata_with_a_pool = 0;
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        rmh_block_t block;
        assert_ok(rmh_alloc_block(heap, 64, 0, 0, &block));
        ids[i] = block.region->id;
        for (size_t earlier = 0; earlier < i; earlier++) {
            assert_int_not_equal(ids[earlier], ids[i]);
        }
        if (i == 0) {
            metadata_with_a_pool = stats_of(heap).metadata_bytes;
        }
        assert_ok(rmh_free(heap, block.address));
        assert_true(rmh_trim(heap, 0) > 0);
    }
    assert_int_equal(stats_of(heap).registrations, COUNT_OF(ids));
    if (!RMH_EMULATED) { /* qemu-user gives each pool new addresses, and so new edges in the map */
        assert_in_range(stats_of(heap).metadata_bytes, 1, 4 * metadata_with_a_pool);
    }
    heap_close(heap, &fake);
}

static void destroy_is_refused_while_a_block_is_live(void **state)
{
    (void)state;
    static const size_t sizes[] = {64, 3 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG());
        void *block = rmh_alloc(heap, sizes[i]);
        assert_status(rmh_heap_destroy(heap, 0), RMH_ERR_BUSY);
        assert_error_mentions("RMH_FORCE");
        assert_int_equal(fake.released, 0);
        assert_ok(try_alloc(heap, sizes[i], 0, 0));
        assert_ok(rmh_free(heap, block));
        heap_close(heap, &fake);
    }
}

static void forced_destroy_releases_pools_under_live_blocks(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_non_null(rmh_alloc(heap, 64));
    assert_non_null(rmh_alloc(heap, 30 * MIB));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_int_equal(fake.bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flush_empties_the_cache_of_the_caller_only),
        cmocka_unit_test(trim_reaches_the_cache_of_a_sleeping_thread),
        cmocka_unit_test(trim_keeps_as_many_bytes_as_asked),
        cmocka_unit_test(trim_spares_a_pool_with_one_live_block),
        cmocka_unit_test(pools_come_and_go_without_reusing_ids_or_piling_up_metadata),
        cmocka_unit_test(destroy_is_refused_while_a_block_is_live),
        cmocka_unit_test(forced_destroy_releases_pools_under_live_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
