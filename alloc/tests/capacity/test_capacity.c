/* Limits: a heap never passes them, and every byte under them can be had. */

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

static void sleeping_thread_does_not_hoard_the_last_blocks(void **state)
{
    (void)state;
    static const size_t sizes[] = {4 * KIB, 64 * KIB, MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 32 * sizes[i]));
        sleeper_t sleeper;
        sleeper_start(&sleeper, heap, sizes[i]);
        assert_int_equal(count_that_fit(heap, sizes[i]), 31);
        sleeper_finish(&sleeper);
        assert_ok(rmh_free(heap, sleeper.block));
        heap_close(heap, &fake);
    }
}

static void memory_freed_as_small_blocks_serves_large_ones(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 32 * MIB));
    size_t fit_when_fresh = count_that_fit(heap, MIB);
    assert_int_equal(fit_when_fresh, 32);
    heap_close(heap, &fake);

    heap = heap_open(&fake, CONFIG(.max_bytes = 32 * MIB));
    assert_int_equal(count_that_fit(heap, 4 * KIB), 32 * MIB / (4 * KIB));
    assert_int_equal(count_that_fit(heap, MIB), fit_when_fresh);
    assert_int_equal(count_that_fit(heap, 4 * KIB), 32 * MIB / (4 * KIB));
    heap_close(heap, &fake);
}

/* Spends the whole cap on pools, empties them, and returns a size that none of them can hold. */
static size_t size_beyond_every_pool(rmh_heap_t *heap, const fake_provider_t *fake, size_t cap)
{
    assert_int_equal(count_that_fit(heap, 4 * KIB), cap / (4 * KIB));
    assert_in_range(fake->largest_request, 1, cap - 1);
    return fake->largest_request + 1;
}

static void recycling_makes_room_for_a_block_larger_than_any_pool(void **state)
{
    (void)state;
    const size_t cap = 32 * MIB;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = cap, .flags = RMH_RECYCLE_POOLS));
    assert_ok(try_alloc(heap, size_beyond_every_pool(heap, &fake, cap), 0, 0));
    assert_ok(try_alloc(heap, cap, 0, 0));
    assert_in_range(fake.peak_bytes, 0, cap);
    heap_close(heap, &fake);
}

static void recycling_spares_pools_with_live_blocks(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 32 * MIB, .flags = RMH_RECYCLE_POOLS));
    void *held = rmh_alloc(heap, 64);
    assert_status(try_alloc(heap, 32 * MIB, 0, 0), RMH_ERR_FULL);
    assert_non_null(rmh_region_of(heap, held));
    assert_ok(rmh_free(heap, held));
    assert_ok(try_alloc(heap, 32 * MIB, 0, 0));
    heap_close(heap, &fake);
}

static void without_recycling_only_trim_releases_pools(void **state)
{
    (void)state;
    const size_t cap = 32 * MIB;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = cap));
    size_t size = size_beyond_every_pool(heap, &fake, cap);
    assert_status(try_alloc(heap, size, 0, 0), RMH_ERR_FULL);
    assert_int_equal(fake.released, 0);
    assert_int_equal(rmh_trim(heap, 0), cap);
    assert_ok(try_alloc(heap, size, 0, 0));
    heap_close(heap, &fake);
}

static void full_heap_serves_again_once_a_block_is_freed(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 4 * MIB));
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, 64 * KIB), RMH_ERR_FULL);
    assert_error_mentions("4 MiB");
    assert_null(rmh_alloc(heap, 1));
    blocks_free_at(&blocks, heap, blocks.count / 2);
    assert_int_equal(count_that_fit(heap, 64 * KIB), 1);
    assert_ok(try_alloc(heap, 1, 0, 0));
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void cap_that_is_no_round_number_holds(void **state)
{
    (void)state;
    const size_t cap = 5 * MIB + 3 * page_size() + 100;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = cap));
    assert_status(try_alloc(heap, cap + 1, 0, 0), RMH_ERR_TOO_BIG);
    assert_int_equal(fake.attempts, 0);
    assert_int_equal(count_that_fit(heap, page_size()), cap / page_size());
    assert_in_range(fake.peak_bytes, 0, cap);
    heap_close(heap, &fake);
}

static void no_registration_is_larger_than_max_pool_bytes(void **state)
{
    (void)state;
    static const size_t limits[] = {256 * KIB, 3 * MIB, 8 * MIB};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        size_t limit = limits[i];
        fake_provider_t fake;
        rmh_heap_t *heap =
            heap_open(&fake, CONFIG(.initial_bytes = 3 * limit, .max_pool_bytes = limit));
        assert_true(fake.bytes >= 3 * limit);
        blocks_t blocks = {0};
        blocks_add(&blocks, heap, 64 * KIB, 1000);
        blocks_add(&blocks, heap, limit, 4);
        assert_ok(rmh_reserve(heap, 4 * KIB, 5000));
        assert_status(try_alloc(heap, limit + 1, 0, 0), RMH_ERR_TOO_BIG);
        assert_error_mentions("max_pool_bytes");
        assert_in_range(fake.largest_request, 0, limit);
        blocks_free_all(&blocks, heap);
        heap_close(heap, &fake);
    }
}

static void block_may_be_larger_than_4_gib(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_block_t block;
    rmh_block_t found;
    assert_ok(rmh_alloc_block(heap, 4 * GIB + 1, 0, 0, &block));
    assert_true(block.size > 4 * GIB);
    assert_ok(rmh_block_of(heap, (char *)block.address + 4 * GIB, &found));
    assert_memory_equal(&found, &block, sizeof block);
    assert_int_equal(stats_of(heap).live_bytes, block.size);
    assert_ok(rmh_free(heap, block.address));
    heap_close(heap, &fake);
}

static void cache_stays_within_its_budget(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = 256 * KIB));
    blocks_t blocks = {0};
    size_t most_cached = 0;
    for (size_t step = 0; step < 2000; step++) {
        if (step < 1000) {
            blocks_add(&blocks, heap, random_size(&random, 19), 1);
        } else {
            blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
        }
        size_t cached = stats_of(heap).cached_bytes;
        most_cached = cached > most_cached ? cached : most_cached;
    }
    assert_in_range(most_cached, 1, 256 * KIB);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void heap_without_caches_keeps_nothing_back(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = RMH_NO_CACHE));
    assert_ok(rmh_thread_attach(heap));
    for (size_t size = 1; size <= 4 * MIB; size *= 2) {
        assert_ok(try_alloc(heap, size, 0, 0));
        assert_int_equal(stats_of(heap).cached_bytes, 0);
    }
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sleeping_thread_does_not_hoard_the_last_blocks),
        cmocka_unit_test(memory_freed_as_small_blocks_serves_large_ones),
        cmocka_unit_test(recycling_makes_room_for_a_block_larger_than_any_pool),
        cmocka_unit_test(recycling_spares_pools_with_live_blocks),
        cmocka_unit_test(without_recycling_only_trim_releases_pools),
        cmocka_unit_test(full_heap_serves_again_once_a_block_is_freed),
        cmocka_unit_test(cap_that_is_no_round_number_holds),
        cmocka_unit_test(no_registration_is_larger_than_max_pool_bytes),
        cmocka_unit_test(block_may_be_larger_than_4_gib),
        cmocka_unit_test(cache_stays_within_its_budget),
        cmocka_unit_test(heap_without_caches_keeps_nothing_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
