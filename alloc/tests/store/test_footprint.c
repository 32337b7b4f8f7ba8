/* How much is registered, and how much metadata is resident, for what is live. */

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/mappings.h"
#include "support/random.h"

#include <math.h>
#include <unistd.h>

#define STEP_BYTES (32 * MIB)

static void rising_sizes_stay_within_four_times_the_peak(void **state)
{
    (void)state;
    static const size_t COUNTS[] = {1, 2, 3, 5, 8, 20};
    for (size_t i = 0; i < 4 * COUNT_OF(COUNTS); i++) {
        size_t count = COUNTS[i / 4];
        size_t percent = (size_t[]){0, 12, 45, 55}[i % 4];
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG());
        for (size_t size = 4 * MIB; size <= GIB; size += percent ? size / 100 * percent : 4 * MIB) {
            blocks_t blocks = {0};
            blocks_add(&blocks, heap, size, count);
            assert_in_range(fake.bytes, 0, 4 * count * size + STEP_BYTES);
            blocks_free_all(&blocks, heap);
        }
        assert_int_equal(fake.released, 0);
        heap_close(heap, &fake);
    }
}

static void drifting_sizes_stay_within_three_times_what_is_live(void **state)
{
    (void)state;
    const size_t target = 128 * MIB;
    random_t random = random_from_environment();
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    blocks_t blocks = {0};
    size_t live = 0;
    for (int phase = 0; phase < 20; phase++) {
        size_t typical = (size_t)(2048 * pow(128, (double)random_below(&random, 100) / 100));
        for (size_t churned = 0; churned < 3 * target; churned += typical) {
            blocks_add(&blocks, heap, typical * (80 + random_below(&random, 40)) / 100, 1);
            for (live += blocks.items[blocks.count - 1].size; live > target;) {
                size_t victim = random_below(&random, blocks.count);
                live -= blocks.items[victim].size;
                blocks_free_at(&blocks, heap, victim);
            }
        }
    }
    assert_in_range(fake.peak_bytes, 0, 3 * target + STEP_BYTES);
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void survivors_of_whole_pages_pin_only_themselves(void **state)
{
    (void)state;
    const size_t cap = 64 * MIB;
    for (size_t size = 4 * KIB; size <= 256 * KIB; size *= 4) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = RMH_FIXED, .max_bytes = cap));
        blocks_t blocks = {0};
        assert_status(blocks_fill(&blocks, heap, size), RMH_ERR_FULL);
        assert_true(blocks_sort_and_check_disjoint(&blocks));
        for (size_t i = blocks.count; i-- > 0;) {
            if (i % 16 != 0) {
                blocks_free_at(&blocks, heap, i);
            }
        }
        rmh_cache_flush(heap);
        assert_int_equal(count_that_fit(heap, 3 * size), cap / (16 * size) * 5);
        blocks_free_all(&blocks, heap);
        heap_close(heap, &fake);
    }
}

static void pool_that_holds_the_pages_is_used_before_growth(void **state)
{
    (void)state;
    static const size_t SIZES[] = {20 * KIB - 2500, 68 * KIB, 1028 * KIB};
    for (size_t i = 0; i < 2 * COUNT_OF(SIZES); i++) {
        size_t size = SIZES[i / 2];
        fake_provider_t fake;
        rmh_heap_t *heap =
            heap_open(&fake, CONFIG(.initial_bytes = size, .cache_bytes = i % 2 * GIB));
        assert_ok(rmh_fits(heap, size, 0));
        assert_ok(try_alloc(heap, size, 0, 0));
        assert_int_equal(fake.attempts, 1);
        heap_close(heap, &fake);
    }
}

/* Teaches a cache to hold many small blocks, which makes its bins resident. */
static void deepen_bins(rmh_cache_t *cache)
{
    static rmh_block_t blocks[60000]; /* of two classes, since one bin holds about half as many */
    for (int round = 0; round < 12; round++) {
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            assert_ok(rmh_cache_alloc(cache, 64 << i % 2, 0, 0, &blocks[i]));
        }
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            assert_ok(rmh_cache_free(cache, blocks[i].address));
        }
    }
}

static void trim_gives_back_the_bins_of_idle_and_ended_caches(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    rmh_cache_t *caches[16];
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        assert_ok(rmh_cache_create(heap, &caches[i]));
        deepen_bins(caches[i]);
    }
    for (size_t i = 0; i < COUNT_OF(caches) / 2; i++) {
        rmh_cache_destroy(caches[i]);
    }
    size_t before = stats_of(heap).metadata_bytes;
    assert_true(before > COUNT_OF(caches) * 256 * KIB);
    rmh_trim(heap, 0);
    /* An emulator of large pages reports each small page that stays as a whole large one. */
    assert_in_range(stats_of(heap).metadata_bytes, 0, before / (RMH_EMULATED ? 2 : 3));
    deepen_bins(caches[COUNT_OF(caches) - 1]);
    heap_close(heap, &fake);
}

static void metadata_of_retained_blocks_is_small_and_truly_reported(void **state)
{
    (void)state;
    static const size_t SIZES[] = {5 * KIB, 100 * KIB, 4 * MIB};
    random_t random = random_from_environment();
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        static void *blocks[10000];
        size_t count = SIZES[i] < MIB ? COUNT_OF(blocks) : 500;
        fake_provider_t fake;
        size_t start = process_bytes("RssAnon:");
        rmh_heap_t *heap = heap_open(&fake, CONFIG());
        for (size_t step = 0; step < 100000; step++) {
            void **slot = &blocks[step < count ? step : random_below(&random, count)];
            assert_ok(rmh_free(heap, step < count ? NULL : *slot));
            *slot = rmh_alloc(heap, SIZES[i] + random_below(&random, 2 * SIZES[i]));
            assert_ok(rmh_retain(heap, *slot, NULL));
            assert_ok(rmh_free(heap, *slot));
        }
        size_t resident = process_bytes("RssAnon:") - start;
        size_t reported = stats_of(heap).metadata_bytes;
        /* Beyond the share, each table has pages that it uses only in part. */
        assert_in_range(reported, 0, fake.bytes / 32 + 256 * (size_t)sysconf(_SC_PAGESIZE));
        /* Sanitizers and emulators add memory of their own. */
        assert_in_range(reported, RMH_SANITIZED || RMH_EMULATED ? 0 : resident / 2,
                        2 * resident + MIB);
        assert_ok(rmh_free_batch(heap, count, blocks));
        heap_close(heap, &fake);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rising_sizes_stay_within_four_times_the_peak),
        cmocka_unit_test(drifting_sizes_stay_within_three_times_what_is_live),
        cmocka_unit_test(survivors_of_whole_pages_pin_only_themselves),
        cmocka_unit_test(pool_that_holds_the_pages_is_used_before_growth),
        cmocka_unit_test(trim_gives_back_the_bins_of_idle_and_ended_caches),
        cmocka_unit_test(metadata_of_retained_blocks_is_small_and_truly_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
