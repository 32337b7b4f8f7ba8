/* Fixed heaps, the cap on pools, headroom, asking what fits, adoption and pool events. */
#include <sys/mman.h>

#include "support/blocks.h"
#include "support/fixture.h"

struct events {
    const fake_provider_t *fake;
    size_t added;
    size_t retiring;
    size_t rooms;
    size_t released_at_last_retiring;
};

static void count_event(void *context, rmh_event_t event, const rmh_region_t *region)
{
    struct events *events = context;
    require(event == RMH_EVENT_ROOM || (region->id != 0 && region->length != 0));
    events->added += event == RMH_EVENT_POOL_ADDED;
    events->rooms += event == RMH_EVENT_ROOM;
    if (event == RMH_EVENT_POOL_RETIRING) {
        events->retiring++;
        events->released_at_last_retiring = events->fake->released;
    }
}

static void fixed_heap_neither_grows_nor_trims(void **state)
{
    (void)state;
    const rmh_config_t configs[] = {
        CONFIG(.flags = RMH_FIXED, .max_bytes = 8 * MIB),
        CONFIG(.flags = RMH_FIXED, .initial_bytes = 8 * MIB, .max_bytes = GIB),
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, configs[i]);
        assert_int_equal(count_that_fit(heap, MIB), 8);
        assert_error_mentions("RMH_FIXED");
        assert_status(try_alloc(heap, 9 * MIB, 0, 0), RMH_ERR_TOO_BIG);
        assert_int_equal(rmh_trim(heap, 0), 0);
        assert_int_equal(fake.attempts, 1);
        heap_close(heap, &fake);
    }
}

static void contradictory_limits_are_refused(void **state)
{
    (void)state;
    const rmh_config_t configs[] = {
        CONFIG(.flags = RMH_FIXED),
        CONFIG(.flags = RMH_FIXED | RMH_RECYCLE_POOLS, .max_bytes = MIB),
        CONFIG(.max_bytes = 8 * MIB, .headroom_bytes = 4 * MIB + 1),
        CONFIG(.headroom_bytes = SIZE_MAX),
        CONFIG(.headroom_bytes = MIB, .max_pools = 1),
        CONFIG(.initial_bytes = 3 * MIB, .max_pool_bytes = MIB, .max_pools = 2),
    };
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        rmh_heap_t *heap;
        assert_status(rmh_heap_create(&configs[i], &heap), RMH_ERR_INVALID);
    }
}

static void few_pools_still_reach_the_byte_cap(void **state)
{
    (void)state;
    for (size_t pools = 1; pools <= 6; pools++) {
        fake_provider_t fake;
        rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 256 * MIB, .max_pools = pools));
        assert_int_equal(count_that_fit(heap, MIB), 256);
        assert_in_range(fake.acquired, 1, pools);
        assert_int_equal(rmh_trim(heap, 0), 256 * MIB);
        assert_int_equal(count_that_fit(heap, MIB), 256);
        heap_close(heap, &fake);
    }
}

static void pool_cap_is_named_and_survives_failures(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_pools = 2, .flags = RMH_RECYCLE_POOLS));
    fake.limit_bytes = 0;
    assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_REGISTER);
    fake.limit_bytes = SIZE_MAX;
    assert_int_equal(count_that_fit(heap, MIB), 4);
    assert_error_mentions("max_pools");
    assert_ok(try_alloc(heap, 16 * MIB, 0, 0));
    assert_int_equal(stats_of(heap).pools, 2);
    heap_close(heap, &fake);
}

static void headroom_serves_receives_and_parked_senders_learn_of_room(void **state)
{
    (void)state;
    fake_provider_t fake;
    struct events events = {.fake = &fake};
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 8 * MIB, .headroom_bytes = 2 * MIB,
                                               .on_event = count_event, .event_context = &events));
    assert_int_equal(rmh_trim(heap, 0), 0);
    assert_status(try_alloc(heap, 7 * MIB, 0, 0), RMH_ERR_TOO_BIG);
    assert_status(rmh_reserve(heap, MIB, 7), RMH_ERR_TOO_BIG);
    assert_ok(rmh_reserve(heap, MIB, 6));
    assert_int_equal(fake.bytes, 8 * MIB);

    blocks_t sends = {0};
    assert_status(blocks_fill(&sends, heap, 64 * KIB), RMH_ERR_FULL);
    assert_int_equal(sends.count, 96);
    assert_ok(rmh_notify_room(heap, 64 * KIB));
    assert_ok(try_alloc(heap, 64 * KIB, 0, RMH_USE_HEADROOM));
    assert_int_equal(events.rooms, 0);
    blocks_free_at(&sends, heap, 0);
    assert_int_equal(events.rooms, 1);
    blocks_add(&sends, heap, 64 * KIB, 1);
    blocks_free_all(&sends, heap);
    assert_int_equal(events.rooms, 1);
    heap_close(heap, &fake);
}

static void fits_tells_room_from_growth_from_full(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB));
    assert_status(rmh_fits(heap, KIB, 0), RMH_ERR_AGAIN);
    assert_status(rmh_fits(heap, 3 * MIB, 0), RMH_ERR_TOO_BIG);
    assert_status(rmh_fits(heap, KIB, 3), RMH_ERR_INVALID);
    assert_int_equal(fake.attempts, 0);
    blocks_t blocks = {0};
    assert_status(blocks_fill(&blocks, heap, 16 * KIB), RMH_ERR_FULL);
    assert_status(rmh_fits(heap, 16 * KIB, 0), RMH_ERR_FULL);
    blocks_free_at(&blocks, heap, 0);
    assert_ok(rmh_fits(heap, 16 * KIB, 0));
    blocks_free_all(&blocks, heap);
    heap_close(heap, &fake);
}

static void pools_are_announced_and_retired_before_their_release(void **state)
{
    (void)state;
    fake_provider_t fake;
    struct events events = {.fake = &fake};
    rmh_heap_t *heap = heap_open(
        &fake, CONFIG(.initial_bytes = MIB, .on_event = count_event, .event_context = &events));
    assert_int_equal(events.added, 1);
    assert_ok(try_alloc(heap, 8 * MIB, 0, 0));
    assert_int_equal(events.added, 2);
    assert_int_equal(rmh_trim(heap, MIB), 8 * MIB);
    assert_int_equal(events.retiring, 1);
    assert_int_equal(events.released_at_last_retiring, 0);
    heap_close(heap, &fake);
    assert_int_equal(events.retiring, 2);
    assert_int_equal(events.released_at_last_retiring, 1);
}

static rmh_region_t own_range(size_t length)
{
    void *base = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(base != MAP_FAILED);
    return (rmh_region_t){.base = base, .length = length};
}

static void registered_range_is_adopted_as_it_is(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 3 * MIB));
    rmh_region_t range = own_range(2 * MIB);
    range.memh = &fake;
    assert_status(rmh_adopt(heap, &range, 0), RMH_ERR_UNSUPPORTED);
    assert_ok(rmh_adopt(heap, &range, RMH_REGISTERED));
    assert_status(rmh_adopt(heap, &range, RMH_REGISTERED), RMH_ERR_FULL);
    rmh_region_t part = {.base = range.base, .length = MIB};
    assert_status(rmh_adopt(heap, &part, RMH_REGISTERED), RMH_ERR_INVALID);
    assert_error_mentions("overlaps");
    assert_ptr_equal(rmh_region_of(heap, range.base)->memh, &fake);
    assert_int_equal(count_that_fit(heap, MIB), 3);
    assert_int_equal(rmh_trim(heap, 0), MIB);
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, 0));
    assert_int_equal(munmap(range.base, range.length), 0);
}

static void ucx_registers_an_adopted_range_and_leaves_it_mapped(void **state)
{
    (void)state;
    rmh_heap_t *heap = ucx_heap_open(NULL);
    rmh_region_t range = own_range(MIB);
    assert_ok(rmh_adopt(heap, &range, 0));
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, MIB, 0, RMH_NO_WAIT, &block));
    assert_ptr_equal(block.address, range.base);
    assert_non_null(block.region->memh);
    *(char *)block.address = 7;
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
    assert_int_equal(*(char *)range.base, 7);
    assert_int_equal(munmap(range.base, range.length), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_heap_neither_grows_nor_trims),
        cmocka_unit_test(contradictory_limits_are_refused),
        cmocka_unit_test(few_pools_still_reach_the_byte_cap),
        cmocka_unit_test(pool_cap_is_named_and_survives_failures),
        cmocka_unit_test(headroom_serves_receives_and_parked_senders_learn_of_room),
        cmocka_unit_test(fits_tells_room_from_growth_from_full),
        cmocka_unit_test(pools_are_announced_and_retired_before_their_release),
        cmocka_unit_test(registered_range_is_adopted_as_it_is),
        cmocka_unit_test(ucx_registers_an_adopted_range_and_leaves_it_mapped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
