/* rmh_set_max_bytes against growth, waits and itself. */
#include "case.h"

static rmh_status_t lowered;

static void hold_a_page(void)
{
    take(PAGE, MUST_SUCCEED);
}

static void grow_by_a_page(void)
{
    take(PAGE, MAY_BE_FULL);
}

static void lower_to_a_page(void)
{
    lowered = rmh_set_max_bytes(heap, PAGE);
}

static void raise_to_two_pages(void)
{
    if (rmh_set_max_bytes(heap, 2 * PAGE) == RMH_ERR_INVALID) {
        fault("rmh_set_max_bytes: %s", rmh_last_error());
    }
}

static rmh_stats_t stats_now(void)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    rmh_heap_stats(heap, &stats);
    return stats;
}

static void ok_meant_within_the_cap(void)
{
    if (lowered == RMH_OK && stats_now().registered_bytes > PAGE) {
        fault("the heap has grown past a cap that it was said to be within");
    }
}

static const struct sched_case growth = {
    .name = "cap-growth",
    .summary = "the cap is lowered while a thread charges a pool to it",
    .config = {.max_bytes = 2 * PAGE, .max_pool_bytes = PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .setup = hold_a_page,
    .actors = {{attach, grow_by_a_page}, {attach, lower_to_a_page, true}},
    .verify = ok_meant_within_the_cap,
};
SCHED_CASE(growth)

static void grow_by_two_pages(void)
{
    take(2 * PAGE, MAY_BE_FULL | 1 << RMH_ERR_TOO_BIG);
}

static const struct sched_case long_pool = {
    .name = "cap-long-pool",
    .summary = "the cap falls below a block that the heap is growing for",
    .config = {.max_bytes = 2 * PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .actors = {{attach, grow_by_two_pages}, {attach, lower_to_a_page, true}},
    .verify = ok_meant_within_the_cap,
};
SCHED_CASE(long_pool)

static void wait_for_two_pages(void)
{
    take_waiting(2 * PAGE, RMH_FOREVER, 1 << RMH_ERR_TOO_BIG);
}

static const struct sched_case wait_fails = {
    .name = "cap-wait",
    .summary = "the cap falls below a block that a thread waits for",
    .config = {.initial_bytes = PAGE, .max_bytes = 2 * PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .setup = hold_a_page,
    .actors = {{attach, wait_for_two_pages, true}, {attach, lower_to_a_page, true}},
};
SCHED_CASE(wait_fails)

static void hold_two_pages(void)
{
    hold_a_page();
    hold_a_page();
}

static void pools_that_serve_fill_the_cap(void)
{
    size_t serving = 0;
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    while (rmh_heap_pool_stats(heap, pool.id, &pool) == RMH_OK) {
        serving += pool.is_draining ? 0 : pool.length;
    }
    if (serving != stats_now().max_bytes) {
        fault("%zu bytes serve under a cap of %zu", serving, stats_now().max_bytes);
    }
}

static const struct sched_case two_callers = {
    .name = "cap-two-callers",
    .summary = "one thread lowers the cap while another raises it",
    .config = {.max_bytes = 2 * PAGE, .max_pool_bytes = PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .setup = hold_two_pages,
    .actors = {{attach, raise_to_two_pages, true}, {attach, lower_to_a_page, true}},
    .verify = pools_that_serve_fill_the_cap,
};
SCHED_CASE(two_callers)
