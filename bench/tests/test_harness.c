/* The parts of the harness whose faults would bend a figure without failing a run. */
#include "contenders/jemalloc_cache.h"
#include "harness/keymap.h"
#include "harness/script.h"
#include "harness/summary.h"
#include "harness/sweep.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    SEED = 7
};

static void script_frees_each_block_with_its_own_size(void **state)
{
    (void)state;
    const shape_t shape = {.slots = 20000, .least = 16, .most = 1024}; /* some go unvisited */
    const size_t stop = 2 * SCRIPT_STEPS + 123;
    static script_t drawn;
    script_t *script = &drawn;
    script_draw(script, shape, SEED);
    uint32_t *sizes = script_sizes_at(script, 0);
    for (size_t i = 0; i < stop; i++) {
        const step_t *step = &script->steps[i % SCRIPT_STEPS];
        assert_in_range(step->slot, 0, shape.slots - 1);
        assert_in_range(step->size, shape.least, shape.most);
        assert_int_equal(step->old_size, sizes[step->slot]);
        sizes[step->slot] = step->size;
    }
    uint32_t *at_stop = script_sizes_at(script, stop % SCRIPT_STEPS);
    assert_memory_equal(at_stop, sizes, shape.slots * sizeof *sizes);
    free(at_stop);
    free(sizes);
}

static void draws_cover_their_range_evenly(void **state)
{
    (void)state;
    uint64_t random = SEED;
    unsigned counts[4] = {0};
    for (int i = 0; i < 40000; i++) {
        uint32_t value = random_between(&random, 10, 13);
        assert_in_range(value, 10, 13);
        counts[value - 10]++;
    }
    for (int i = 0; i < 4; i++) {
        assert_in_range(counts[i], 9500, 10500);
    }
}

static void log_uniform_sizes_cover_each_doubling_evenly(void **state)
{
    (void)state;
    const shape_t shape = {.least = 64 * MIB, .most = 1024 * MIB, .log_uniform = true};
    uint64_t random = SEED;
    unsigned counts[4] = {0};
    double sum = 0;
    for (int i = 0; i < 40000; i++) {
        uint32_t size = random_size(&random, shape);
        assert_in_range(size, shape.least, shape.most - 1);
        counts[31 - __builtin_clz(size / shape.least)]++;
        sum += size;
    }
    for (int i = 0; i < 4; i++) {
        assert_in_range(counts[i], 9500, 10500);
    }
    assert_float_equal((sum / 40000 / mean_size(shape)), 1, 0.02);
}

static void summary_ignores_an_outlier(void **state)
{
    (void)state;
    summary_t odd = summarise((double[]){900, 10, 8, 11, 9}, 5);
    assert_float_equal(odd.median, 10, 1e-6);
    assert_float_equal(odd.spread, 0.1, 1e-6);
    assert_float_equal(summarise((double[]){4, 2}, 2).median, 3, 1e-6);
    assert_float_equal(summarise((double[]){4}, 1).spread, 0, 1e-6);
}

static void keymap_is_exact_at_the_ends_of_a_region(void **state)
{
    (void)state;
    const uintptr_t base = ((uintptr_t)5 << 30) - 4096; /* straddles two leaves */
    keymap_add(&(rmh_region_t){.base = (void *)base, .length = 8192, .id = 1});
    keymap_add(&(rmh_region_t){.base = (void *)(base + 8192), .length = 4096, .id = 2});
    assert_null(keymap_find((void *)(base - 1)));
    assert_int_equal(keymap_find((void *)base)->id, 1);
    assert_int_equal(keymap_find((void *)(base + 8191))->id, 1);
    assert_int_equal(keymap_find((void *)(base + 8192))->id, 2);
    assert_null(keymap_find((void *)(base + 12288)));
    assert_null(keymap_find((void *)UINTPTR_MAX));
}

static void assert_sweep(workload_t workload, unsigned cores, const char *expected)
{
    unsigned counts[MAX_THREAD_COUNTS];
    size_t length = sweep_threads(&workload, cores, counts);
    char text[128] = "";
    for (size_t i = 0, at = 0; i < length; i++) {
        at += (size_t)snprintf(text + at, sizeof text - at, i == 0 ? "%u" : " %u", counts[i]);
    }
    assert_string_equal(text, expected);
}

static void sweeps_reach_the_cores_and_keep_the_fixed_counts(void **state)
{
    (void)state;
    const workload_t server = {.is_server = true};
    const workload_t paired = {.paired = true};
    assert_sweep(server, 1, "1 2 16");
    assert_sweep(server, 2, "1 2 16");
    assert_sweep(server, 6, "1 2 4 6 16");
    assert_sweep(server, 48, "1 2 4 8 16 32 48");
    assert_sweep(paired, 1, "2");
    assert_sweep(paired, 2, "2 4");
    assert_sweep(paired, 7, "2 4 6 14");
    assert_sweep((workload_t){0}, 2, "1 2 4");
    assert_sweep((workload_t){0}, 1000, "1 2 4 8 16 32 64 128 256");
}

static void jemalloc_cache_widens_and_then_deepens(void **state)
{
    (void)state;
    /* The classes of 64, 80, 96, 112 and 128 KiB come to 480 KiB. */
    jemalloc_cache_t cache = jemalloc_cache_within(479 * KIB, 64 * KIB, 128 * KIB);
    assert_int_equal(cache.largest, 112 * KIB);
    assert_int_equal(cache.large_slots, 1);
    cache = jemalloc_cache_within(3 * 480 * KIB, 64 * KIB, 128 * KIB);
    assert_int_equal(cache.largest, 128 * KIB);
    assert_int_equal(cache.large_slots, 3);
    assert_true(jemalloc_cache_within(1, 64 * KIB, 128 * KIB).largest < 64 * KIB);
    assert_int_equal(jemalloc_cache_within(KIB, 64, 64).small_slots, 16);
    cache = jemalloc_cache_within(SIZE_MAX, 1, SIZE_MAX);
    assert_int_equal(cache.largest, 8 * MIB);
    assert_int_equal(cache.large_slots, 64);
    assert_int_equal(cache.small_slots, 1024);
}

int main(void)
{
    printf("seed %d\n", SEED);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(script_frees_each_block_with_its_own_size),
        cmocka_unit_test(draws_cover_their_range_evenly),
        cmocka_unit_test(log_uniform_sizes_cover_each_doubling_evenly),
        cmocka_unit_test(summary_ignores_an_outlier),
        cmocka_unit_test(keymap_is_exact_at_the_ends_of_a_region),
        cmocka_unit_test(sweeps_reach_the_cores_and_keep_the_fixed_counts),
        cmocka_unit_test(jemalloc_cache_widens_and_then_deepens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
