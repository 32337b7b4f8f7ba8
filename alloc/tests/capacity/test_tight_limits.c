/* Heaps whose cap, or whose provider's limit, leaves nothing to spare. */
#include "support/fixture.h"

static size_t count_until_full(rmh_heap_t *heap, size_t size)
{
    size_t count = 0;
    while (rmh_alloc(heap, size)) {
        count++;
    }
    return count;
}

static void cap_of_exactly_n_large_blocks_holds_n(void **state)
{
    (void)state;
    static const size_t sizes[] = {768 * KIB, 1280 * KIB, 1536 * KIB, 2560 * KIB, 3 * MIB, 5 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (size_t count = 2; count <= 32; count *= 2) {
            fake_provider_t fake;
            rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = count * sizes[i]));
            assert_int_equal(count_until_full(heap, sizes[i]), count);
            assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
        }
    }
}

/* Leaves empty pools of 2, 2 and 4 MiB. */
static void grow_to_8_mib(rmh_heap_t *heap)
{
    void *blocks[8];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_non_null(blocks[i] = rmh_alloc(heap, MIB));
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        assert_ok(rmh_free(heap, blocks[i]));
    }
}

static void reserve_recycles_the_pools_that_it_had_counted_as_room(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 8 * MIB, .flags = RMH_RECYCLE_POOLS));
    grow_to_8_mib(heap);
    assert_ok(rmh_reserve(heap, 3 * MIB, 2));
    heap_close(heap, &fake);
}

static void reserve_that_no_layout_of_pools_can_hold_registers_nothing(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 16 * MIB, .max_pool_bytes = 4 * MIB));
    assert_status(rmh_reserve(heap, 3 * MIB, 5), RMH_ERR_TOO_BIG);
    assert_int_equal(fake.attempts, 0);
    heap_close(heap, &fake);
}

static void empty_pools_are_recycled_at_the_limit_of_the_provider(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.flags = RMH_RECYCLE_POOLS));
    fake.limit_bytes = 8 * MIB;
    grow_to_8_mib(heap);
    assert_ok(try_alloc(heap, 6 * MIB, 0, 0));
    heap_close(heap, &fake);
}

static void reserved_memory_in_another_cache_serves_a_call_that_may_not_wait(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG());
    assert_ok(rmh_reserve(heap, 64 * KIB, 32));
    sleeper_t sleeper;
    sleeper_start(&sleeper, heap, 64 * KIB);
    for (int i = 0; i < 31; i++) {
        rmh_block_t block;
        assert_ok(rmh_alloc_block(heap, 64 * KIB, 0, RMH_NO_WAIT, &block));
    }
    sleeper_finish(&sleeper);
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static void *allocate_one(void *heap)
{
    return rmh_alloc(heap, 64);
}

static void thread_cancelled_in_the_provider_finishes_its_growth(void **state)
{
    (void)state;
    fake_provider_t fake;
    rmh_heap_t *heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB));
    fake.stall_next = true;
    pthread_t thread = thread_start(allocate_one, heap);
    event_wait(&fake.stalled);
    pthread_cancel(thread);
    event_post(&fake.resume);
    assert_ok(rmh_free(heap, thread_join(thread)));
    assert_int_equal(stats_of(heap).registered_bytes, 2 * MIB);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cap_of_exactly_n_large_blocks_holds_n),
        cmocka_unit_test(reserve_recycles_the_pools_that_it_had_counted_as_room),
        cmocka_unit_test(reserve_that_no_layout_of_pools_can_hold_registers_nothing),
        cmocka_unit_test(empty_pools_are_recycled_at_the_limit_of_the_provider),
        cmocka_unit_test(reserved_memory_in_another_cache_serves_a_call_that_may_not_wait),
        cmocka_unit_test(thread_cancelled_in_the_provider_finishes_its_growth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
