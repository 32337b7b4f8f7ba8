/* How far caches may make a heap grow. */

#include "support/fixture.h"

#define BLOCK_BYTES (4 * MIB)
#define CACHE_BYTES (2 * PEAK_BYTES)
#define PEAK_BYTES (BLOCKS * BLOCK_BYTES)
#define STEP_BYTES (32 * MIB)

enum {
    BLOCKS = 16,
    CACHES = 20
};

/* Teaches a new cache to hold BLOCKS blocks, and leaves them there. */
static void add_idle_cache(rmh_heap_t *heap)
{
    rmh_cache_t *cache;
    assert_ok(rmh_cache_create(heap, &cache));
    rmh_block_t blocks[BLOCKS];
    for (size_t round = 0; round < BLOCKS; round++) {
        for (size_t i = 0; i < BLOCKS; i++) {
            assert_ok(rmh_maintain(heap));
            assert_ok(rmh_cache_alloc(cache, BLOCK_BYTES, 0, 0, &blocks[i]));
        }
        for (size_t i = 0; i < BLOCKS; i++) {
            assert_ok(rmh_cache_free(cache, blocks[i].address));
        }
    }
    assert_true(stats_of(heap).cached_bytes >= PEAK_BYTES);
}

static void add_idle_caches(rmh_heap_t *heap)
{
    for (size_t i = 0; i < CACHES; i++) {
        add_idle_cache(heap);
    }
}

static void idle_caches_grow_the_heap_only_to_twice_its_peak_use(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = CACHE_BYTES));
    add_idle_caches(heap);
    assert_in_range(fake.peak_bytes, 0, 2 * PEAK_BYTES + STEP_BYTES);
    heap_close(heap, &fake);
}

static void maintenance_keeps_to_the_same_bound(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = CACHE_BYTES, .flags = RMH_MAINTAINED,
                                               .spare_bytes = STEP_BYTES));
    add_idle_caches(heap);
    assert_in_range(fake.peak_bytes, 0, 2 * PEAK_BYTES + 2 * STEP_BYTES);
    heap_close(heap, &fake);
}

static void free_pages_do_not_count_as_use(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = CACHE_BYTES));
    add_idle_caches(heap);
    /* Neither fits a pool, so the heap grows while it is nearly all free. */
    assert_ok(try_alloc(heap, STEP_BYTES + 8 * MIB, 0, 0));
    assert_ok(try_alloc(heap, STEP_BYTES + 16 * MIB, 0, 0));
    size_t bytes = fake.bytes;
    add_idle_caches(heap);
    assert_int_equal(fake.peak_bytes, bytes);
    heap_close(heap, &fake);
}

static void caches_may_grow_the_heap_to_one_budget(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = PEAK_BYTES * CACHES + STEP_BYTES));
    add_idle_caches(heap);
    assert_int_equal(stats_of(heap).cached_bytes, CACHES * PEAK_BYTES);
    heap_close(heap, &fake);
}

static void default_caches_of_many_threads_keep_to_the_bound(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    for (size_t i = 0; i < (size_t)10 * CACHES; i++) {
        rmh_cache_t *cache;
        rmh_block_t blocks[100];
        assert_ok(rmh_cache_create(heap, &cache));
        for (size_t round = 0; round < 20; round++) {
            for (size_t j = 0; j < COUNT_OF(blocks); j++) {
                assert_ok(rmh_cache_alloc(cache, 64 * KIB, 0, 0, &blocks[j]));
            }
            for (size_t j = 0; j < COUNT_OF(blocks); j++) {
                assert_ok(rmh_cache_free(cache, blocks[j].address));
            }
        }
        assert_true(stats_of(heap).cached_bytes >= 4 * MIB);
    }
    assert_in_range(fake.peak_bytes, 0, stats_of(heap).cache_bytes + STEP_BYTES);
    heap_close(heap, &fake);
}

static void batches_between_threads_hold_at_most_16_mib(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_cache_t *consumer;
    assert_ok(rmh_cache_create(heap, &consumer));
    size_t bins = 0; /* a batch of each class is all that a pure consumer or producer keeps */
    rmh_class_stats_t class = {.struct_size = sizeof class};
    while (rmh_heap_class_stats(heap, class.block_size + 1, &class) == RMH_OK && class.block_size) {
        static void *blocks[1000];
        assert_ok(rmh_alloc_batch(heap, class.block_size, 0, 0, COUNT_OF(blocks), blocks));
        rmh_cache_flush(heap);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            assert_ok(rmh_cache_free(consumer, blocks[i]));
        }
        bins += class.block_size > 8 * KIB ? 8 * class.block_size : 64 * KIB;
    }
    assert_true(counter_of(heap, "batch_handed") > 0);
    assert_in_range(stats_of(heap).cached_bytes, 0, bins + 16 * MIB);
    rmh_cache_destroy(consumer);
    assert_int_equal(stats_of(heap).cached_bytes, 0);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_caches_grow_the_heap_only_to_twice_its_peak_use),
        cmocka_unit_test(maintenance_keeps_to_the_same_bound),
        cmocka_unit_test(free_pages_do_not_count_as_use),
        cmocka_unit_test(caches_may_grow_the_heap_to_one_budget),
        cmocka_unit_test(default_caches_of_many_threads_keep_to_the_bound),
        cmocka_unit_test(batches_between_threads_hold_at_most_16_mib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
