/* Maintenance: growth ahead of demand, and memory that goes back after a burst. */
#include <string.h>
#include <unistd.h>

#include "support/blocks.h"
#include "support/fixture.h"
#include "support/mappings.h"

/* Each round lasts longer than an idle_ms of 1. */
static void maintain_slowly(rmh_heap_t *heap, unsigned rounds)
{
    for (; rounds > 0; rounds--) {
        usleep(1500);
        assert_ok(rmh_maintain(heap));
    }
}

static void refused_request_fits_after_maintenance(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = RMH_MAINTAINED));
    assert_ok(rmh_maintain(heap));
    assert_status(try_alloc(heap, 40 * MIB, 2 * MIB, 0), RMH_ERR_AGAIN);
    assert_status(try_alloc(heap, 64, 0, 0), RMH_ERR_AGAIN);
    assert_int_equal(fake.attempts, 0);
    maintain_slowly(heap, 3);
    assert_ok(try_alloc(heap, 40 * MIB, 2 * MIB, 0));
    assert_int_equal(fake.attempts, 1);
    heap_close(heap, &fake);
}

static void spare_is_kept_ready_without_flapping(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap =
        heap_open(&fake, CONFIG(.flags = RMH_MAINTAINED, .spare_bytes = 4 * MIB, .idle_ms = 1));
    blocks_t blocks = {0};
    for (int round = 0; round < 10; round++) {
        assert_ok(rmh_maintain(heap));
        blocks_add(&blocks, heap, MIB, 3);
    }
    maintain_slowly(heap, 3);
    size_t attempts = fake.attempts;
    maintain_slowly(heap, 10);
    assert_true(fake.bytes >= 34 * MIB);
    blocks_free_all(&blocks, heap);
    maintain_slowly(heap, 10);
    assert_in_range(fake.bytes, 4 * MIB, 8 * MIB);
    assert_int_equal(fake.attempts, attempts);
    heap_close(heap, &fake);
}

static void demand_that_a_cache_serves_is_not_idleness(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.idle_ms = 1));
    for (int round = 0; round < 20; round++) {
        assert_ok(try_alloc(heap, KIB, 0, 0));
        maintain_slowly(heap, 1);
    }
    assert_int_equal(fake.released, 0);
    maintain_slowly(heap, 1);
    assert_int_equal(fake.bytes, 0);
    heap_close(heap, &fake);
}

static void refusal_of_the_provider_is_reported(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.spare_bytes = 4 * MIB));
    fake.limit_bytes = 0;
    assert_status(rmh_maintain(heap), RMH_ERR_REGISTER);
    assert_error_mentions("cannot register");
    heap_close(heap, &fake);
}

/* Pages are pinned only where there is a NIC. */
static void resident_and_pinned_bytes_fall_after_a_burst(void **state)
{
    (void)state;
    rmh_heap_t *heap;
    assert_ok(rmh_heap_create(
        &CONFIG(.flags = RMH_IGNORE_ENV, .initial_bytes = 2 * MIB, .idle_ms = 1), &heap));
    size_t pinned = process_bytes("VmPin:");
    blocks_t blocks = {0};
    blocks_add(&blocks, heap, MIB, 32);
    for (size_t i = 0; i < blocks.count; i++) {
        memset(blocks.items[i].address, 1, MIB);
    }
    blocks_free_all(&blocks, heap);
    size_t resident = process_bytes("VmRSS:");
    maintain_slowly(heap, 2);
    assert_int_equal(stats_of(heap).registered_bytes, 2 * MIB);
    assert_true(process_bytes("VmRSS:") + 24 * MIB <= resident);
    assert_true(process_bytes("VmPin:") <= pinned);
    assert_ok(rmh_heap_destroy(heap, 0));
}

static void spare_blocks_are_counted_anew_once_their_holes_are_cut(void **state)
{
    (void)state;
    enum {
        HOLES = 100,
        PAGE = 4 * KIB,
        UNIT = 11 * PAGE
    };
    fake_provider_t fake;
    rmh_heap_t *heap =
        heap_open(&fake, CONFIG(.initial_bytes = (size_t)HOLES * 64 * PAGE,
                                .spare_bytes = (size_t)250 * UNIT, .flags = RMH_NO_CACHE));
    void *holes[HOLES];
    for (size_t i = 0; i < HOLES; i++) {
        holes[i] = must_alloc_block(heap, (size_t)3 * UNIT).address;
        must_alloc_block(heap, (size_t)31 * PAGE);
    }
    while (rmh_fits(heap, UNIT, 0) == RMH_OK) {
        must_alloc_block(heap, UNIT);
    }
    assert_status(try_alloc(heap, UNIT, 0, RMH_NO_WAIT), RMH_ERR_AGAIN);
    assert_ok(rmh_free_batch(heap, HOLES, holes));
    size_t registered = fake.bytes;
    assert_ok(rmh_maintain(heap));
    assert_int_equal(fake.bytes, registered);

    /* The pages that are left would do, but each cut leaves a hole that is too short. */
    for (size_t i = 0; i < 20; i++) {
        must_alloc_block(heap, (size_t)2 * UNIT + PAGE);
    }
    assert_ok(rmh_maintain(heap));
    assert_true(fake.bytes > registered);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spare_blocks_are_counted_anew_once_their_holes_are_cut),
        cmocka_unit_test(refused_request_fits_after_maintenance),
        cmocka_unit_test(spare_is_kept_ready_without_flapping),
        cmocka_unit_test(demand_that_a_cache_serves_is_not_idleness),
        cmocka_unit_test(refusal_of_the_provider_is_reported),
        cmocka_unit_test(resident_and_pinned_bytes_fall_after_a_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
