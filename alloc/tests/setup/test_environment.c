/* Settings that come from the environment. */

#include <stdlib.h>
#include <string.h>

#include "support/blocks.h"
#include "support/fixture.h"

static const char *const settings[] = {"RMH_INITIAL_BYTES", "RMH_MAX_BYTES", "RMH_MAX_POOL_BYTES",
                                       "RMH_CACHE_BYTES", "RMH_MAX_CACHED_SIZE"};

static void set_only(const char *name, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        unsetenv(settings[i]);
    }
    setenv(name, value, 1);
}

static rmh_status_t create(fake_provider_t *fake, rmh_config_t config, rmh_heap_t **heap)
{
    fake_provider_init(fake);
    config.provider = &fake->provider;
    return rmh_heap_create(&config, heap);
}

static void sizes_are_understood_however_they_are_typed(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        size_t bytes;
    } cases[] = {
        {"1G", GIB},
        {"1GiB", GIB},
        {"1 gb", GIB},
        {"1.5G", GIB + GIB / 2},
        {"1073741824", GIB},
        {"1gi", GIB},
        {"1GB", GIB},
        {"0.25g", GIB / 4},
        {"512k", 512 * KIB},
        {"512 KiB", 512 * KIB},
        {"20M", 20 * MIB},
        {"20mIb", 20 * MIB},
        {"0.015625T", 16 * GIB},
        {"0.0078125 tb", 8 * GIB},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_only("RMH_MAX_BYTES", cases[i].text);
        fake_provider_t fake;
        rmh_heap_t *heap = NULL;
        assert_ok(create(&fake, CONFIG(), &heap));

        /* The cap is the largest request that gets as far as the provider. */
        fake.limit_bytes = 0;
        if (try_alloc(heap, cases[i].bytes, 0, 0) != RMH_ERR_REGISTER ||
            try_alloc(heap, cases[i].bytes + 1, 0, 0) != RMH_ERR_TOO_BIG) {
            fail_msg("\"%s\" is not taken as %zu: %s", cases[i].text, cases[i].bytes,
                     rmh_last_error());
        }
        heap_close(heap, &fake);
    }
}

static void malformed_sizes_are_errors_that_name_the_setting(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "20Mabc",    "-1",
        "-1G",       "18446744073709551616",
        "16777216T", "99999999999999999999999.5G",
        "G",         ".",
        "1.2.3M",    "1GG",
        "1G 1",      "1iB",
        "1e9",       "nan",
        "inf",       "%s%n",
    };
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        for (size_t t = 0; t < COUNT_OF(texts); t++) {
            set_only(settings[s], texts[t]);
            fake_provider_t fake;
            rmh_heap_t *heap = NULL;
            if (create(&fake, CONFIG(), &heap) != RMH_ERR_INVALID) {
                fail_msg("%s=\"%s\" is not refused as invalid", settings[s], texts[t]);
            }
            /* The sentence must not depend on the environment staying as it was. */
            unsetenv(settings[s]);
            assert_error_mentions(settings[s]);
            assert_error_mentions(texts[t]);
        }
    }
}

/* Checks that the heap follows `expected`, and closes it. */
static void assert_follows(rmh_heap_t *heap, fake_provider_t *fake, rmh_config_t expected)
{
    assert_int_equal(fake->bytes, expected.initial_bytes);
    assert_ok(try_alloc(heap, expected.max_pool_bytes, 0, 0));
    assert_status(try_alloc(heap, expected.max_pool_bytes + 1, 0, 0), RMH_ERR_TOO_BIG);
    assert_int_equal(count_that_fit(heap, 4 * KIB), expected.max_bytes / (4 * KIB));
    assert_in_range(stats_of(heap).cached_bytes, 0, expected.cache_bytes);
    heap_close(heap, fake);
}

static void every_setting_can_come_from_the_environment(void **state)
{
    (void)state;
    set_only("RMH_INITIAL_BYTES", "4M");
    setenv("RMH_MAX_BYTES", "16M", 1);
    setenv("RMH_MAX_POOL_BYTES", "2M", 1);
    setenv("RMH_CACHE_BYTES", "2K", 1);
    fake_provider_t fake;
    rmh_heap_t *heap = NULL;
    assert_ok(create(&fake, CONFIG(), &heap));
    assert_follows(heap, &fake,
                   CONFIG(.initial_bytes = 4 * MIB, .max_bytes = 16 * MIB,
                          .max_pool_bytes = 2 * MIB, .cache_bytes = 2 * KIB));
}

static void field_set_in_code_wins(void **state)
{
    (void)state;
    set_only("RMH_INITIAL_BYTES", "4M");
    setenv("RMH_MAX_BYTES", "16M", 1);
    setenv("RMH_MAX_POOL_BYTES", "2M", 1);
    setenv("RMH_CACHE_BYTES", "8M", 1);
    rmh_config_t config = CONFIG(.initial_bytes = 8 * MIB, .max_bytes = 24 * MIB,
                                 .max_pool_bytes = 4 * MIB, .cache_bytes = 2 * KIB);
    fake_provider_t fake;
    rmh_heap_t *heap = NULL;
    assert_ok(create(&fake, config, &heap));
    assert_follows(heap, &fake, config);
}

static void environment_can_be_ignored(void **state)
{
    (void)state;
    set_only("RMH_INITIAL_BYTES", "2M");
    setenv("RMH_MAX_BYTES", "2M", 1);
    setenv("RMH_CACHE_BYTES", "nonsense", 1);
    fake_provider_t fake;
    rmh_heap_t *heap = NULL;
    assert_ok(create(&fake, CONFIG(.flags = RMH_IGNORE_ENV), &heap));
    assert_int_equal(fake.bytes, 0);
    assert_ok(try_alloc(heap, 8 * MIB, 0, 0));
    heap_close(heap, &fake);
}

static void heap_without_a_config_reads_the_environment(void **state)
{
    (void)state;
    set_only("RMH_MAX_BYTES", "4M");
    rmh_heap_t *heap = NULL;
    assert_ok(rmh_heap_create(NULL, &heap));
    assert_int_equal(count_that_fit(heap, MIB), 4);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void counts_take_no_unit(void **state)
{
    (void)state;
    static const char *const names[] = {"RMH_IDLE_MS", "RMH_MAX_POOLS"};
    static const char *const bad[] = {"5m", "5s", "1.5", "-1", "5 5", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap = NULL;
        for (size_t j = 0; j < COUNT_OF(bad); j++) {
            set_only(names[i], bad[j]);
            assert_status(create(&fake, CONFIG(), &heap), RMH_ERR_INVALID);
            assert_non_null(strstr(rmh_last_error(), "is not a count"));
        }
        set_only(names[i], " 50 ");
        assert_ok(create(&fake, CONFIG(), &heap));
        assert_int_equal(i == 0 ? stats_of(heap).idle_ms : stats_of(heap).max_pools, 50);
        heap_close(heap, &fake);
        unsetenv(names[i]);
    }
}

/* Whether a block of `size` stays in the cache when it is freed. */
static bool is_cached(rmh_config_t config, size_t size)
{
    fake_provider_t fake;
    rmh_heap_t *heap;
    assert_ok(create(&fake, config, &heap));
    void *block = rmh_alloc(heap, size);
    assert_non_null(block);
    assert_ok(rmh_free(heap, block));
    bool cached = stats_of(heap).cached_bytes >= size;
    assert_ok(rmh_check(heap));
    heap_close(heap, &fake);
    return cached;
}

static void max_cached_size_is_the_largest_block_in_a_cache(void **state)
{
    (void)state;
    for (size_t size = 64 * KIB; size <= 4 * MIB; size *= 2) {
        for (size_t budget = 0; budget <= 32 * MIB; budget += 32 * MIB) {
            rmh_config_t config = CONFIG(.cache_bytes = budget, .max_cached_size = size);
            assert_true(is_cached(config, size));
            assert_false(is_cached(config, size + 1));
        }
    }
    assert_false(is_cached(CONFIG(), 64 * KIB + 1));
    assert_true(is_cached(CONFIG(.cache_bytes = 32 * MIB), 4 * MIB));
    assert_false(is_cached(CONFIG(.max_cached_size = MIB, .flags = RMH_NO_CACHE), MIB));

    set_only("RMH_MAX_CACHED_SIZE", "1M");
    assert_true(is_cached(CONFIG(), MIB));
    assert_false(is_cached(CONFIG(.max_cached_size = 512 * KIB), MIB));
    static const char *const refused[] = {"32K", "100K", "8M"};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        rmh_heap_t *heap;
        setenv("RMH_MAX_CACHED_SIZE", refused[i], 1);
        assert_status(rmh_heap_create(NULL, &heap), RMH_ERR_INVALID);
        assert_error_mentions("RMH_MAX_CACHED_SIZE");
    }
    unsetenv("RMH_MAX_CACHED_SIZE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(max_cached_size_is_the_largest_block_in_a_cache),
        cmocka_unit_test(sizes_are_understood_however_they_are_typed),
        cmocka_unit_test(counts_take_no_unit),
        cmocka_unit_test(malformed_sizes_are_errors_that_name_the_setting),
        cmocka_unit_test(every_setting_can_come_from_the_environment),
        cmocka_unit_test(field_set_in_code_wins),
        cmocka_unit_test(environment_can_be_ignored),
        cmocka_unit_test(heap_without_a_config_reads_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
