/* Every pool has all of a heap's registrations or none, whatever its memory's source. */
#include "support/blocks.h"
#include "support/fake_registration.h"
#include "support/fixture.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALL = RMH_REGISTRATIONS_MAX
};

static fake_registration_t fakes[ALL];
static rmh_registration_t list[ALL + 1];

static rmh_config_t with_registrations(size_t count, rmh_config_t config)
{
    for (size_t i = 0; i < ALL; i++) {
        list[i] = fake_registration(&fakes[i], RMH_KIND_LOCAL);
    }
    config.flags |= RMH_IGNORE_ENV;
    config.registrations = list;
    config.registration_count = count;
    return config;
}

static void each_has(size_t count, size_t bytes)
{
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(fakes[i].bytes, bytes);
    }
}

static void check_keys(const rmh_region_t *region)
{
    assert_int_equal(region->key_count, ALL);
    for (size_t i = 0; i < ALL; i++) {
        assert_ptr_equal(region->keys[i].descriptor, &fakes[i]);
    }
}

static void check_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context, (void)event;
    check_keys(region);
    assert_ptr_equal(fake_registration_reach(&fakes[0], 0, region->keys[0].remote_key),
                     region->base);
}

static int check_walked(void *context, const rmh_block_t *block)
{
    (void)context;
    check_keys(block->region);
    return 0;
}

static void every_kind_of_pool_gets_all_on_every_source(void **state)
{
    (void)state;
    fake_provider_t provider;
    fake_provider_init(&provider);
    const rmh_config_t sources[] = {CONFIG(), CONFIG(.flags = RMH_NO_UCX),
                                    CONFIG(.provider = &provider.provider)};
    for (size_t source = 0; source < COUNT_OF(sources); source++) {
        rmh_config_t config = with_registrations(ALL, sources[source]);
        config.on_event = check_event;
        config.headroom_bytes = config.initial_bytes = MIB;
        rmh_heap_t *heap = heap_open_with(config);
        memset(list, 0, sizeof list);
        assert_int_equal(rmh_heap_ucp_context(heap) != NULL, source == 0);

        char *own = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = own, .length = MIB}, RMH_REGISTERED));
        if (!config.provider) {
            assert_ok(rmh_adopt(heap, &(rmh_region_t){.base = own + MIB, .length = MIB}, 0));
        }
        blocks_t blocks = {0};
        blocks_add(&blocks, heap, MIB, 20);
        each_has(ALL, stats_of(heap).registered_bytes);
        for (size_t i = 0; i < blocks.count; i++) {
            const char *inside = (char *)blocks.items[i].address + 12345;
            assert_ptr_equal(rmh_keys_of(heap, inside, i), &blocks.items[i].region->keys[i]);
            assert_null(rmh_keys_of(heap, inside, ALL));
        }
        assert_null(rmh_keys_of(heap, &blocks, 0));
        assert_null(rmh_keys_of(NULL, own, 0));
        assert_ok(rmh_walk(heap, check_walked, NULL));

        blocks_free_all(&blocks, heap);
        assert_int_not_equal(rmh_trim(heap, 0), 0);
        each_has(ALL, stats_of(heap).registered_bytes);
        assert_ok(rmh_heap_destroy(heap, 0));
        each_has(ALL, 0);
        munmap(own, 2 * MIB);
    }
}

static void failure_undoes_the_others_and_gives_its_own_cause(void **state)
{
    (void)state;
    for (size_t failing = 0; failing < ALL; failing += ALL / 2 - 1) {
        fake_provider_t provider;
        rmh_heap_t *heap = heap_open(&provider, with_registrations(ALL, CONFIG()));
        fakes[failing] =
            (fake_registration_t){MIB, "the {size} table is 100%s full", .error_number = ENOSPC};
        assert_status(try_alloc(heap, 2 * MIB, 0, 0), RMH_ERR_REGISTER);
        char expected[128];
        snprintf(expected, sizeof expected, "registration %zu: cannot register 2 MiB: %s (%s)",
                 failing, fakes[failing].cause, strerror(ENOSPC));
        assert_string_equal(rmh_last_error(), expected);
        each_has(ALL, 0);
        assert_int_equal(provider.bytes, 0);

        assert_ok(try_alloc(heap, 64, 0, 0)); /* by a smaller pool */
        assert_string_equal(rmh_last_error(), expected);
        each_has(ALL, provider.bytes);

        fakes[failing].cause = NULL;
        char *own = mmap(NULL, 2 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_status(
            rmh_adopt(heap, &(rmh_region_t){.base = own, .length = 2 * MIB}, RMH_REGISTERED),
            RMH_ERR_REGISTER);
        assert_null(strstr(rmh_last_error(), "MEMLOCK"));
        each_has(ALL, provider.bytes);
        assert_ok(rmh_check(heap));
        heap_close(heap, &provider);
        munmap(own, 2 * MIB);
    }
    rmh_heap_t *heap;
    rmh_config_t config = with_registrations(
        3, CONFIG(.flags = RMH_NO_UCX, .headroom_bytes = MIB, .initial_bytes = MIB));
    fakes[2] = (fake_registration_t){MIB, .cause = "no room"};
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_REGISTER);
    assert_error_mentions("registration 2: cannot register 1 MiB: no room");
    each_has(3, 0);
}

static rmh_status_t acquire_nothing(void *context, size_t length, rmh_region_t *region)
{
    (void)context, (void)length, (void)region;
    return rmh_fail(RMH_ERR_REGISTER, "the device is gone", 0);
}

static void provider_can_give_its_cause_too(void **state)
{
    (void)state;
    fake_provider_t provider;
    fake_provider_init(&provider);
    provider.provider.acquire = acquire_nothing;
    rmh_heap_t *heap = heap_open_on(&provider, CONFIG());
    assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_REGISTER);
    assert_string_equal(rmh_last_error(), "cannot get 1 MiB from the provider: the device is gone");
    heap_close(heap, &provider);
    assert_status(rmh_fail(RMH_ERR_IO, NULL, 0), RMH_ERR_IO);
    assert_string_equal(rmh_last_error(), rmh_status_string(RMH_ERR_IO));
}

static rmh_status_t pass_on_an_error(const rmh_registration_t *self, const rmh_region_t *region,
                                     rmh_keys_t *keys)
{
    (void)region, (void)keys;
    rmh_status_t status = rmh_thread_attach(NULL);
    return self->arguments[0] ? rmh_fail(status, rmh_last_error(), 0) : status;
}

static void librarys_own_error_can_be_the_cause(void **state)
{
    (void)state;
    for (uint64_t quoted = 0; quoted < 2; quoted++) {
        rmh_config_t config =
            with_registrations(2, CONFIG(.flags = RMH_NO_UCX, .initial_bytes = MIB));
        list[1].attach = pass_on_an_error;
        list[1].arguments[0] = quoted;
        rmh_heap_t *heap;
        assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
        for (int time = 0; time < 2; time++) {
            assert_string_equal(rmh_last_error(),
                                "registration 1: rmh_thread_attach: the heap argument is NULL");
        }
    }
}

static void shortest_limit_bounds_every_pool(void **state)
{
    (void)state;
    rmh_config_t config =
        with_registrations(3, CONFIG(.flags = RMH_NO_UCX, .initial_bytes = 4 * MIB));
    list[0].max_length = 2 * MIB;
    list[2].max_length = MIB + 1;
    rmh_heap_t *heap = heap_open_with(config);
    assert_int_equal(fakes[1].regions, 4);
    assert_status(try_alloc(heap, MIB + 1, 0, 0), RMH_ERR_TOO_BIG);
    assert_error_mentions("a registration's limit");
    assert_ok(rmh_heap_destroy(heap, 0));
    list[1].max_length = 100;
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
    assert_error_mentions("registration 1 has a max_length");
}

static rmh_status_t pin(const rmh_registration_t *self, const rmh_region_t *region,
                        rmh_keys_t *keys)
{
    (void)self, (void)keys;
    memset(region->base, 1, region->length);
    return RMH_OK;
}

static void unpin(const rmh_registration_t *self, const rmh_region_t *region,
                  const rmh_keys_t *keys)
{
    (void)self, (void)region, (void)keys;
}

static void memory_without_ucx_is_placed_zeroed_and_copied(void **state)
{
    (void)state;
    const uint64_t placement = RMH_PLACE_EXPANDABLE | RMH_PLACE_PREFAULT | RMH_PLACE_NO_DUMP;
    rmh_heap_t *heap = heap_open_with(CONFIG(.flags = RMH_NO_UCX, .max_bytes = 16 * MIB,
                                             .placement = placement | RMH_PLACE_STRICT));
    rmh_block_t block = must_alloc_block(heap, 100);
    assert_true(block.region->placement == placement && !block.region->memh && !block.region->keys);
    memset(block.address, 7, block.size);
    assert_ok(rmh_realloc(heap, block.address, 4 * MIB, 0, RMH_ZERO, &block));
    assert_true(((char *)block.address)[99] == 7 && ((char *)block.address)[MIB] == 0);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));

    rmh_config_t on_gpu =
        CONFIG(.flags = RMH_NO_UCX | RMH_HOST_FALLBACK, .initial_bytes = MIB, .memory_type = 1);
    heap = heap_open_with(on_gpu);
    assert_int_equal(stats_of(heap).fallback_bytes, MIB);
    rmh_region_t untouchable = {
        .base = mmap(NULL, 2 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .length = 2 * MIB,
        .memory_type = 1};
    assert_ok(rmh_adopt(heap, &untouchable, 0));
    assert_status(try_alloc(heap, 2 * MIB, 0, RMH_ZERO), RMH_ERR_UNSUPPORTED);
    assert_ok(rmh_heap_destroy(heap, 0));
    munmap(untouchable.base, untouchable.length);
    on_gpu.placement = RMH_PLACE_STRICT;
    assert_status(rmh_heap_create(&on_gpu, &heap), RMH_ERR_UNSUPPORTED);
}

static void pool_that_a_registration_pins_is_not_lazy(void **state)
{
    (void)state;
    for (int strict = 0; strict < 2; strict++) {
        rmh_config_t config = with_registrations(
            2, CONFIG(.flags = RMH_NO_UCX,
                      .placement = RMH_PLACE_LAZY | (strict ? RMH_PLACE_STRICT : 0)));
        rmh_heap_t *heap = heap_open_with(config);
        assert_int_equal(must_alloc_block(heap, 1).region->placement, RMH_PLACE_LAZY);
        assert_ok(rmh_heap_destroy(heap, RMH_FORCE));

        list[1] = (rmh_registration_t){.attach = pin, .detach = unpin};
        heap = heap_open_with(config);
        assert_status(try_alloc(heap, 1, 0, 0), strict ? RMH_ERR_UNSUPPORTED : RMH_OK);
        assert_int_equal(stats_of(heap).placement_obtained, 0);
        assert_int_equal(fakes[0].regions, !strict);
        assert_ok(rmh_heap_destroy(heap, 0));
    }
}

static void wrong_lists_are_invalid(void **state)
{
    (void)state;
    rmh_heap_t *heap;
    rmh_config_t config = with_registrations(ALL + 1, CONFIG(.flags = RMH_NO_UCX));
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
    assert_error_mentions("the limit is 32");
    config.registration_count = 2;
    list[1].detach = NULL;
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
    assert_error_mentions("registration 1");
    config.registrations = NULL;
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
    config = CONFIG(.flags = RMH_NO_UCX, .ucp_context = (struct ucp_context *)&heap);
    assert_status(rmh_heap_create(&config, &heap), RMH_ERR_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_pool_gets_all_on_every_source),
        cmocka_unit_test(failure_undoes_the_others_and_gives_its_own_cause),
        cmocka_unit_test(provider_can_give_its_cause_too),
        cmocka_unit_test(librarys_own_error_can_be_the_cause),
        cmocka_unit_test(shortest_limit_bounds_every_pool),
        cmocka_unit_test(memory_without_ucx_is_placed_zeroed_and_copied),
        cmocka_unit_test(pool_that_a_registration_pins_is_not_lazy),
        cmocka_unit_test(wrong_lists_are_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
