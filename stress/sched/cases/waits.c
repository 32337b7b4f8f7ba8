/* rmh_alloc_wait. No long sleep ends by itself here, so a lost wake-up is a deadlock. */
#include "alloc/core/heap.h"
#include "layout.h"

static void *held;

static void fill_the_heap(void)
{
    take(2 * KIB, MUST_SUCCEED);
    held = take(2 * KIB, MUST_SUCCEED);
}

static void free_held(void)
{
    give(held);
}

static void wait_for_half(void)
{
    take_waiting(2 * KIB, RMH_FOREVER, MUST_SUCCEED);
}

/* One that is left over would keep every call away from the caches for good. */
static void no_notice_is_pending(void)
{
    uint64_t pending = atom_load(&heap->notices.pending, SEQ_CST);
    if (pending != 0) {
        fault("the count of pending notices is %ld, with none asked for", (long)pending);
    }
}

static const struct sched_case cached = {
    .name = "wait-cached",
    .summary = "a wait begins while its block is freed into another thread's cache",
    .config = ONE_PAGE_HEAP(),
    .lengthy = true,
    .actors = {{fill_the_heap, free_held}, {attach, wait_for_half, true}},
    .verify = no_notice_is_pending,
    .paths = {"cache_drained"},
};
SCHED_CASE(cached)

static const struct sched_case cached_fenced = {
    .name = "wait-cached-fenced",
    .summary = "the same on a heap that may not use membarrier",
    .config = ONE_PAGE_HEAP(.flags = RMH_NO_MEMBARRIER),
    .no_membarrier = true,
    .lengthy = true,
    .actors = {{fill_the_heap, free_held}, {attach, wait_for_half, true}},
    .verify = no_notice_is_pending,
    .paths = {"cache_drained"},
};
SCHED_CASE(cached_fenced)

static const struct sched_case uncached = {
    .name = "wait-uncached",
    .summary = "a wait begins while its block is freed into its slab",
    .config = ONE_PAGE_HEAP(.flags = RMH_NO_CACHE),
    .actors = {{fill_the_heap, free_held}, {attach, wait_for_half, true}},
    .verify = no_notice_is_pending,
};
SCHED_CASE(uncached)

static void give_up_and_free(void)
{
    take_waiting(2 * KIB, MILLISECOND, MAY_BE_FULL);
    free_held();
}

static const struct sched_case handover = {
    .name = "wait-handover",
    .summary = "one wait runs out, before or behind another, which must then get the next free",
    .config = ONE_PAGE_HEAP(.flags = RMH_NO_CACHE),
    .lengthy = true,
    .setup = fill_the_heap,
    .actors = {{attach, give_up_and_free, true}, {attach, wait_for_half, true}},
    .verify = no_notice_is_pending,
};
SCHED_CASE(handover)

static void wait_and_pass_on(void)
{
    give(take_waiting(2 * KIB, RMH_FOREVER, MUST_SUCCEED));
}

static const struct sched_case relay = {
    .name = "wait-relay",
    .summary = "one free serves three waits, each of which frees the block for the next",
    .config = ONE_PAGE_HEAP(),
    .large = true,
    .actors = {{attach, wait_and_pass_on, true},
               {attach, wait_and_pass_on, true},
               {attach, wait_and_pass_on, true},
               {fill_the_heap, free_held}},
    .verify = no_notice_is_pending,
};
SCHED_CASE(relay)

static void hold_one_of_two_pages(void)
{
    LAY_OUT(1, -1);
}

static void wait_for_both_pages(void)
{
    take_waiting(2 * PAGE, RMH_FOREVER, MUST_SUCCEED);
}

static bool a_wait_is_queued(int thread)
{
    (void)thread;
    return atomic_load(&heap->queues[WAITER_QUEUE].first); /* The seam would make it a step. */
}

static void come_second_and_free(void)
{
    engine_block_until(a_wait_is_queued);
    if (take_waiting(PAGE, 0, MAY_BE_FULL)) {
        fault("a later wait is served before an earlier one");
    }
    give_piece(0);
}

static const struct sched_case order = {
    .name = "wait-order",
    .summary = "a small wait does not take the room that an earlier, larger one is saving up",
    .config = UNCACHED_HEAP(2),
    .lengthy = true,
    .setup = hold_one_of_two_pages,
    .actors = {{attach, wait_for_both_pages, true}, {attach, come_second_and_free, true}},
    .verify = no_notice_is_pending,
};
SCHED_CASE(order)

static void wait_in_vain(void)
{
    take_waiting(2 * KIB, RMH_FOREVER, MAY_BE_FULL);
}

static void stop(void)
{
    rmh_stop_waiting(heap);
}

static const struct sched_case stopped = {
    .name = "wait-stop",
    .summary = "waiting is stopped while a wait begins, or falls asleep",
    .config = ONE_PAGE_HEAP(.flags = RMH_NO_CACHE),
    .setup = fill_the_heap,
    .actors = {{attach, wait_in_vain, true}, {attach, stop, true}},
    .verify = no_notice_is_pending,
};
SCHED_CASE(stopped)

static unsigned notices;

static void count_notice(void *context, rmh_event_t event, const rmh_region_t *region)
{
    (void)context;
    (void)region;
    notices += event == RMH_EVENT_ROOM;
}

static void fill_and_ask_for_notice(void)
{
    LAY_OUT(1, 1);
    notices = 0;
    rmh_notify_room(heap, 2 * PAGE);
}

static void wait_briefly(void)
{
    give(take_waiting(PAGE, MILLISECOND, MAY_BE_FULL));
}

static void free_first_page(void)
{
    give_piece(0);
}

static void last_free_brings_the_notice(void)
{
    give_piece(1);
    if (notices != 1) {
        fault("the heap is empty, and one request has brought %u notices", notices);
    }
    no_notice_is_pending();
}

static const struct sched_case counted = {
    .name = "wait-pending",
    .summary = "a wait withdraws its request while a free takes it, and another stays pending",
    .config = {.initial_bytes = 2 * PAGE,
               .max_bytes = 2 * PAGE,
               .flags = RMH_NO_CACHE,
               .on_event = count_notice},
    .lengthy = true,
    .setup = fill_and_ask_for_notice,
    .actors = {{attach, wait_briefly, true}, {attach, free_first_page}},
    .verify = last_free_brings_the_notice,
};
SCHED_CASE(counted)
