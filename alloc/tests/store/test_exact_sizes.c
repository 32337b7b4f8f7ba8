/* Sizes that a heap is told of are hardly rounded, and fill it. */
#include "support/blocks.h"
#include "support/fixture.h"
#include "support/random.h"

#include <stdlib.h>
#include <string.h>

static size_t rounded(size_t size)
{
    size_t unit = size > 64 * KIB ? 4 * KIB : 64;
    return (size + unit - 1) / unit * unit;
}

static void fill_to_97_percent(size_t size, rmh_config_t config)
{
    fake_provider_t fake;
    config.flags |= RMH_FIXED;
    config.exact_sizes[3] = size;
    rmh_heap_t *heap = heap_open(&fake, config);
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, size), RMH_ERR_FULL);
    size_t ideal = config.max_bytes / rounded(size);
    if (blocks.count < ideal * 97 / 100) {
        fail_msg("%zu of %zu blocks of %zu", blocks.count, ideal, size);
    }
    for (size_t i = 0; i < blocks.count; i++) {
        assert_int_equal(blocks.items[i].size, rounded(size));
    }
    assert_true(blocks_sort_and_check_disjoint(&blocks));
    assert_ok(rmh_check(heap));
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void fixed_heap_holds_97_percent(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    for (size_t power = KIB; power <= 4 * MIB; power *= 2) {
        size_t cap = 256 * power;
        fill_to_97_percent(power + 24, CONFIG(.max_bytes = cap));
        fill_to_97_percent(power + 24, CONFIG(.max_bytes = 10 * cap, .cache_bytes = 64 * MIB));
    }
    for (int i = 0; i < 100; i++) {
        size_t size = KIB + random_below(&random, 63 * KIB);
        uint64_t flags = i % 2 ? RMH_NO_CACHE : 0;
        if (rounded(size) % (rounded(size) < 4 * KIB ? 128 : 512) != 0) { /* not a usual class */
            fill_to_97_percent(size, CONFIG(.max_bytes = i % 3 ? MIB : 8 * MIB, .flags = flags));
        }
    }
}

static void exact_blocks_are_cached(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_config_t config = CONFIG(.cache_bytes = 64 * MIB, .exact_sizes = {4160, 33000, MIB + 64});
    rmh_heap_t *heap = heap_open(&fake, config);
    for (size_t i = 0; i < 3; i++) {
        size_t size = config.exact_sizes[i];
        void *address = rmh_alloc(heap, size);
        assert_ok(rmh_free(heap, address));
        uint64_t trips = counter_of(heap, "refill") + counter_of(heap, "uncached_alloc");
        for (int pair = 0; pair < 100; pair++) {
            assert_ptr_equal(must_alloc_block(heap, size).address, address);
            assert_ok(pair % 2 ? rmh_free(heap, address) : rmh_free_sized(heap, address, size));
        }
        assert_int_equal(counter_of(heap, "refill") + counter_of(heap, "uncached_alloc"), trips);
        rmh_class_stats_t class = {.struct_size = sizeof class};
        assert_ok(rmh_heap_class_stats(heap, size, &class));
        assert_int_equal(class.block_size, rounded(size));
        assert_int_not_equal(class.cached_blocks, 0);
    }
    heap_close(heap, &fake);
}

/* blocks_alloc() checks each block's size and alignment. */
static void eight_sizes_mix_with_all_others_and_any_alignment(void **state)
{
    (void)state;
    random_t random = random_from_environment();
    for (int round = 0; round < 12; round++) {
        rmh_config_t config = CONFIG(.max_bytes = 8 * MIB, .cache_bytes = round % 2 ? 4 * MIB : 0);
        for (size_t i = 0; i < RMH_EXACT_SIZES_MAX; i++) {
            config.exact_sizes[i] = round < 2 ? 64 * KIB - 64 * (i + 1) : random_size(&random, 18);
        }
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, config);
        blocks_t blocks = {0};
        for (int step = 0; step < 3000; step++) {
            size_t size = config.exact_sizes[random_below(&random, RMH_EXACT_SIZES_MAX)];
            size = step % 2 ? size - random_below(&random, size / 8 + 1) : random_size(&random, 18);
            size_t alignment = step % 3 ? 0 : (size_t)1 << random_below(&random, 14);
            rmh_status_t status = blocks_alloc(&blocks, heap, size, alignment, 0);
            assert_true(status == RMH_OK || status == RMH_ERR_FULL);
            if (status != RMH_OK || step % 5 < 2) {
                blocks_free_at(&blocks, heap, random_below(&random, blocks.count));
            }
        }
        assert_true(blocks_sort_and_check_disjoint(&blocks));
        assert_ok(rmh_check(heap));
        blocks_free_all(&blocks, heap);
        rmh_trim(heap, 0);
        assert_int_equal(fake.bytes, 0);
        heap_close(heap, &fake);
    }
}

static rmh_status_t sizes_from(const char *text, rmh_config_t config, rmh_stats_t *stats)
{
    fake_provider_t fake;
    fake_provider_init(&fake);
    config.provider = &fake.provider;
    rmh_heap_t *heap;
    setenv("RMH_EXACT_SIZES", text, 1);
    rmh_status_t status = rmh_heap_create(&config, &heap);
    unsetenv("RMH_EXACT_SIZES");
    if (status == RMH_OK) {
        *stats = stats_of(heap);
        heap_close(heap, &fake);
    }
    return status;
}

static void variable_is_a_list_of_sizes_as_people_write_them(void **state)
{
    (void)state;
    rmh_stats_t stats = {0};
    assert_ok(sizes_from("4100, 16.25 KiB ,1.5m,65537,1,4100,2G,64k\r\n", CONFIG(), &stats));
    const size_t expected[] = {4160, 16640, 1536 * KIB, 68 * KIB, 64, 4160, 2 * GIB, 64 * KIB};
    assert_memory_equal(stats.exact_sizes, expected, sizeof expected);

    assert_ok(sizes_from("junk", CONFIG(.exact_sizes = {0, 5000}), &stats));
    assert_true(stats.exact_sizes[0] == 5056 && stats.exact_sizes[1] == 0);
    assert_ok(sizes_from("junk", CONFIG(.flags = RMH_IGNORE_ENV), &stats));
    assert_ok(sizes_from("", CONFIG(), &stats));
    assert_int_equal(stats.exact_sizes[0], 0);

    char endless[5000] = {0};
    memset(endless, '0', sizeof endless - 2);
    endless[sizeof endless - 2] = '1';
    const char *wrong[] = {
        "4160,", ",1", "1,,2", "4k;8k", "-5", "0", "%s%n", "2T", "1,2,3,4,5,6,7,8,9", endless};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_status(sizes_from(wrong[i], CONFIG(), &stats), RMH_ERR_INVALID);
        assert_error_mentions("RMH_EXACT_SIZES");
    }
    assert_status(sizes_from("", CONFIG(.exact_sizes = {SIZE_MAX}), &stats), RMH_ERR_INVALID);
}

static void reports_list_them(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.exact_sizes = {4160, 9000}));
    for (rmh_format_t format = RMH_FORMAT_TEXT; format <= RMH_FORMAT_JSON; format++) {
        char *text;
        size_t length;
        FILE *out = open_memstream(&text, &length);
        assert_ok(rmh_heap_report(heap, out, format));
        fclose(out);
        assert_non_null(
            strstr(text, format ? "], \"exact_sizes\": [4160, 9024]}" : " 4160, 9024\n"));
        free(text);
    }
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_heap_holds_97_percent),
        cmocka_unit_test(exact_blocks_are_cached),
        cmocka_unit_test(eight_sizes_mix_with_all_others_and_any_alignment),
        cmocka_unit_test(variable_is_a_list_of_sizes_as_people_write_them),
        cmocka_unit_test(reports_list_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
