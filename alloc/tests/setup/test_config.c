/* Settings given in code, and structs from programs older or newer than the library. */

#include <string.h>

#include "support/blocks.h"
#include "support/fixture.h"

static void assert_is_refused(const rmh_config_t *config, const char *cause)
{
    rmh_heap_t *heap = NULL;
    assert_status(rmh_heap_create(config, &heap), RMH_ERR_INVALID);
    assert_error_mentions(cause);
    assert_null(heap);
}

static void nothing_is_registered_until_needed(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_ok(rmh_thread_attach(heap));
    assert_ok(rmh_thread_attach(heap));
    assert_int_equal(fake.attempts, 0);
    assert_int_equal(stats_of(heap).pools, 0);
    heap_close(heap, &fake);
}

static void initial_bytes_are_registered_at_creation(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 5 * MIB + 1));
    assert_in_range(fake.bytes, 5 * MIB + 1, 10 * MIB);
    assert_ok(try_alloc(heap, 5 * MIB, 0, RMH_NO_WAIT));
    heap_close(heap, &fake);
}

static void failed_creation_gives_back_what_it_registered(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    fake.limit_bytes = 4 * MIB;
    rmh_config_t config = CONFIG(.provider = &fake.provider, .initial_bytes = 8 * MIB,
                                 .max_pool_bytes = 2 * MIB, .flags = RMH_IGNORE_ENV);
    rmh_heap_t *heap = NULL;
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_REGISTER);
    assert_null(heap);
    assert_int_equal(fake.bytes, 0);
}

static void contradictory_settings_are_refused_by_name(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    const rmh_provider_t *provider = &fake.provider;
    assert_is_refused(&CONFIG(.provider = provider, .initial_bytes = 2 * MIB, .max_bytes = MIB),
                      "initial_bytes");
    assert_is_refused(&CONFIG(.provider = provider, .max_bytes = 100), "max_bytes");
    assert_is_refused(&CONFIG(.provider = provider, .max_pool_bytes = 100), "max_pool_bytes");
    assert_is_refused(&CONFIG(.provider = provider, .ucp_context = (void *)&fake), "ucp_context");
    assert_int_equal(fake.attempts, 0);
}

static void unknown_flags_are_refused(void **state)
{
    (void)state;
    static const uint64_t flags[] = {RMH_NO_WAIT, RMH_FORCE, (uint64_t)1 << 63};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        assert_is_refused(&CONFIG(.flags = flags[i] | RMH_IGNORE_ENV), "flag");
    }
}

static void zero_struct_size_is_refused(void **state)
{
    (void)state;
    assert_is_refused(&(rmh_config_t){0}, "struct_size");

    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_status(rmh_heap_stats(heap, &(rmh_stats_t){0}), RMH_ERR_INVALID);
    assert_error_mentions("struct_size");
    heap_close(heap, &fake);

    fake.provider.struct_size = 0;
    assert_is_refused(&CONFIG(.provider = &fake.provider), "struct_size");
}

static void fields_past_a_smaller_struct_size_are_not_read(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    rmh_provider_t provider = fake.provider;
    provider.struct_size = offsetof(rmh_provider_t, granularity);
    provider.granularity = 3;
    rmh_config_t config = CONFIG(.provider = &provider, .max_bytes = 4 * MIB, .max_pool_bytes = 1,
                                 .flags = UINT64_MAX);
    config.struct_size = offsetof(rmh_config_t, max_pool_bytes);

    rmh_heap_t *heap = NULL;
    assert_ok(rmh_heap_create(&config, &heap));
    assert_int_equal(count_that_fit(heap, MIB), 4);
    heap_close(heap, &fake);
}

static void larger_structs_are_accepted_while_their_new_fields_are_zero(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    struct {
        rmh_provider_t known;
        uint64_t future[2];
    } provider = {.known = fake.provider};
    struct {
        rmh_config_t known;
        uint64_t future[2];
    } config = {.known = CONFIG(.provider = &provider.known, .flags = RMH_IGNORE_ENV)};
    provider.known.struct_size = sizeof provider;
    config.known.struct_size = sizeof config;

    rmh_heap_t *heap = NULL;
    assert_ok(rmh_heap_create(&config.known, &heap));
    heap_close(heap, &fake);

    config.future[1] = 1;
    assert_is_refused(&config.known, "field");
    config.future[1] = 0;
    provider.future[1] = 1;
    assert_is_refused(&config.known, "field");
}

static void stats_fill_exactly_the_struct_size_given(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.initial_bytes = 2 * MIB));
    rmh_stats_t older = {
        .struct_size = offsetof(rmh_stats_t, live_bytes), .live_bytes = 77, .pools = 77};
    assert_ok(rmh_heap_stats(heap, &older));
    assert_int_equal(older.struct_size, offsetof(rmh_stats_t, live_bytes));
    assert_int_equal(older.registered_bytes, 2 * MIB);
    assert_int_equal(older.live_bytes, 77);
    assert_int_equal(older.pools, 77);

    struct {
        rmh_stats_t known;
        uint64_t future;
    } newer = {.known.struct_size = sizeof newer};
    assert_ok(rmh_heap_stats(heap, &newer.known));
    assert_int_equal(newer.known.registrations, 1);
    assert_int_equal(newer.future, 0);
    heap_close(heap, &fake);
}

static void heap_keeps_its_own_copy_of_the_settings(void **state)
{
    (void)state;
    fake_provider_t fake;
    fake_provider_init(&fake);
    rmh_provider_t provider = fake.provider;
    rmh_config_t config =
        CONFIG(.provider = &provider, .max_bytes = 4 * MIB, .flags = RMH_IGNORE_ENV);
    rmh_heap_t *heap = NULL;
    assert_ok(rmh_heap_create(&config, &heap));
    memset(&provider, 0, sizeof provider);
    memset(&config, 0, sizeof config);
    assert_int_equal(count_that_fit(heap, MIB), 4);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_registered_until_needed),
        cmocka_unit_test(initial_bytes_are_registered_at_creation),
        cmocka_unit_test(failed_creation_gives_back_what_it_registered),
        cmocka_unit_test(contradictory_settings_are_refused_by_name),
        cmocka_unit_test(unknown_flags_are_refused),
        cmocka_unit_test(zero_struct_size_is_refused),
        cmocka_unit_test(fields_past_a_smaller_struct_size_are_not_read),
        cmocka_unit_test(larger_structs_are_accepted_while_their_new_fields_are_zero),
        cmocka_unit_test(stats_fill_exactly_the_struct_size_given),
        cmocka_unit_test(heap_keeps_its_own_copy_of_the_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
