/* Ways of asking for room that are less usual than an allocation followed by rmh_notify_room. */

#include "support/blocks.h"
#include "support/fixture.h"

#include <ucontext.h>

static fake_provider_t fake;
static rmh_heap_t *heap;
static int notices;

static void ask_again_unless_it_fits(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    if (event == RMH_EVENT_ROOM && ++notices < 100 && rmh_fits(heap, MIB, 0) != RMH_OK) {
        require(rmh_notify_room(heap, MIB) == RMH_OK);
    }
}

static void callback_that_asks_until_the_size_fits_does_not_recurse(void **state)
{
    (void)state;
    notices = 0;
    heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB, .on_event = ask_again_unless_it_fits));
    assert_int_equal(count_that_fit(heap, MIB), 2);
    rmh_trim(heap, 0);
    assert_ok(rmh_notify_room(heap, MIB));
    assert_int_equal(notices, 1);
    assert_ok(rmh_reserve(heap, MIB, 1));
    assert_int_equal(notices, 2);
    heap_close(heap, &fake);
}

static void refusal_by_fits_or_reserve_is_answered_after_a_trim(void **state)
{
    (void)state;
    for (int by_reserve = 0; by_reserve < 2; by_reserve++) {
        notices = 0;
        heap = heap_open(&fake, CONFIG(.max_bytes = 2 * MIB, .on_event = count_room_notices,
                                       .event_context = &notices));
        void *block = rmh_alloc(heap, 2 * MIB);
        assert_status(by_reserve ? rmh_reserve(heap, MIB, 1) : rmh_fits(heap, MIB, 0),
                      RMH_ERR_FULL);
        assert_ok(rmh_free(heap, block));
        rmh_trim(heap, 0);
        assert_ok(rmh_notify_room(heap, MIB));
        assert_int_equal(notices, 1);
        heap_close(heap, &fake);
    }
}

static void hopeless_request_does_not_starve_one_of_nearly_its_size(void **state)
{
    (void)state;
    heap = heap_open(&fake, CONFIG(.flags = RMH_MAINTAINED));
    fake.limit_bytes = 6 * MIB;
    rmh_status_t status = RMH_ERR_AGAIN;
    for (int turn = 0; turn < 4 && status == RMH_ERR_AGAIN; turn++) {
        assert_true(try_alloc(heap, 7 * MIB, 0, 0) != RMH_OK);
        status = try_alloc(heap, 5 * MIB, 0, 0);
        (void)rmh_maintain(heap);
    }
    assert_ok(status);
    heap_close(heap, &fake);
}

static void blocks_that_fit_only_unrounded_never_find_an_empty_heap_full(void **state)
{
    (void)state;
    void *blocks[60];
    heap = heap_open(&fake, CONFIG(.max_bytes = 64 * MIB, .cache_bytes = 8 * MIB));
    assert_status(rmh_reserve(heap, MIB + 4 * KIB, COUNT_OF(blocks)), RMH_ERR_TOO_BIG);
    assert_status(rmh_alloc_batch(heap, MIB + 4 * KIB, 0, RMH_NO_WAIT, COUNT_OF(blocks), blocks),
                  RMH_ERR_AGAIN);
    heap_close(heap, &fake);
}

static ucontext_t scheduler;
static ucontext_t fibers[2];
static size_t running;
static bool yielding;

static void yield_in_pool_events(void *context, rmh_event_t event, const rmh_region_t *region)
{
    count_room_notices(context, event, region);
    if (event == RMH_EVENT_POOL_ADDED && yielding) {
        swapcontext(&fibers[running], &scheduler);
    }
}

static void grow_the_heap(void)
{
    require(try_alloc(heap, 8 * MIB, 0, 0) == RMH_OK);
}

static void notice_comes_after_fibers_have_overlapped_in_pool_events(void **state)
{
    (void)state;
    if (RMH_SANITIZED) {
        skip(); /* Sanitizers must be told of every change of stack. */
    }
    static char stacks[2][256 * 1024];
    notices = 0;
    heap = heap_open(&fake, CONFIG(.on_event = yield_in_pool_events, .event_context = &notices));
    yielding = true;
    for (size_t turn = 0; turn < 4; turn++) {
        running = turn % 2;
        if (turn < 2) {
            getcontext(&fibers[running]);
            fibers[running].uc_stack =
                (stack_t){.ss_sp = stacks[running], .ss_size = sizeof *stacks};
            fibers[running].uc_link = &scheduler;
            makecontext(&fibers[running], grow_the_heap, 0);
        }
        swapcontext(&scheduler, &fibers[running]);
    }
    yielding = false;
    assert_int_equal(fake.acquired, 2);
    assert_ok(rmh_notify_room(heap, MIB));
    assert_int_equal(notices, 1);
    heap_close(heap, &fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callback_that_asks_until_the_size_fits_does_not_recurse),
        cmocka_unit_test(refusal_by_fits_or_reserve_is_answered_after_a_trim),
        cmocka_unit_test(hopeless_request_does_not_starve_one_of_nearly_its_size),
        cmocka_unit_test(blocks_that_fit_only_unrounded_never_find_an_empty_heap_full),
        cmocka_unit_test(notice_comes_after_fibers_have_overlapped_in_pool_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
