/* How far caches may make a heap grow. */

#include "support/fixture.h"

#define BLOCK_BYTES (4 * MIB)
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

static void idle_caches_grow_the_heap_only_to_three_times_its_peak_use(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    add_idle_caches(heap);
    assert_in_range(fake.peak_bytes, 0, 3 * PEAK_BYTES + STEP_BYTES);
    heap_close(heap, &fake);
}

static void maintenance_keeps_to_the_same_bound(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = RMH_MAINTAINED, .spare_bytes = STEP_BYTES));
    add_idle_caches(heap);
    assert_in_range(fake.peak_bytes, 0, 3 * PEAK_BYTES + 2 * STEP_BYTES);
    heap_close(heap, &fake);
}

static void free_pages_do_not_count_as_use(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    add_idle_caches(heap);
    /* Neither fits a pool, so the heap grows while it is nearly all free. */
    assert_ok(try_alloc(heap, STEP_BYTES + 8 * MIB, 0, 0));
    assert_ok(try_alloc(heap, STEP_BYTES + 16 * MIB, 0, 0));
    size_t bytes = fake.bytes;
    add_idle_caches(heap);
    assert_int_equal(fake.peak_bytes, bytes);
    heap_close(heap, &fake);
}

static void caches_keep_half_of_a_budget_that_was_set(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.cache_bytes = 2 * PEAK_BYTES * CACHES));
    add_idle_caches(heap);
    assert_int_equal(stats_of(heap).cached_bytes, CACHES * PEAK_BYTES);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_caches_grow_the_heap_only_to_three_times_its_peak_use),
        cmocka_unit_test(maintenance_keeps_to_the_same_bound),
        cmocka_unit_test(free_pages_do_not_count_as_use),
        cmocka_unit_test(caches_keep_half_of_a_budget_that_was_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
