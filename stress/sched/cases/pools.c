/* Pools: publishing, trimming and recycling. */
#include "case.h"

static void *held;

static void take_a_page(void)
{
    take(PAGE, MUST_SUCCEED);
}

static void take_a_page_at_the_cap(void)
{
    take(PAGE, MAY_BE_AGAIN);
}

static void trim_all(void)
{
    rmh_trim(heap, 0);
}

static const struct sched_case publish = {
    .name = "pool-publish",
    .summary = "two threads grow an empty heap at once",
    .config = {.max_pool_bytes = 2 * PAGE, .flags = RMH_NO_CACHE},
    .actors = {{attach, take_a_page}, {attach, take_a_page}},
    .paths = {"growth_wait"},
    .lengthy = true,
};
SCHED_CASE(publish)

static const struct sched_case last_budget = {
    .name = "pool-last-budget",
    .summary = "one thread holds the last of the cap, for a pool that has room for both",
    .config = {.max_bytes = 2 * PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .actors = {{attach, take_a_page_at_the_cap}, {attach, take_a_page_at_the_cap}},
    .paths = {"growth_wait"},
};
SCHED_CASE(last_budget)

static const struct sched_case trim_alloc = {
    .name = "trim-alloc",
    .summary = "an empty pool is trimmed while a thread allocates from it",
    .config = {.initial_bytes = 2 * PAGE, .max_bytes = 2 * PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .actors = {{attach, take_a_page_at_the_cap}, {attach, trim_all, true}},
    .paths = {"pool_retired", "claim_lost"},
};
SCHED_CASE(trim_alloc)

static void hold_a_page_in_each_pool(void)
{
    take(PAGE, MUST_SUCCEED);
    void *rest = take(3 * PAGE, MUST_SUCCEED);
    take(PAGE, MUST_SUCCEED);
    give(rest);
}

static void take_the_rest_of_both_pools(void)
{
    take(3 * PAGE, MAY_BE_AGAIN);
    take(3 * PAGE, MAY_BE_AGAIN);
}

static const struct sched_case rest_alloc = {
    .name = "rest-alloc",
    .summary = "a trim rests a pool while a thread needs its room",
    .config = {.initial_bytes = 8 * PAGE,
               .max_bytes = 8 * PAGE,
               .max_pool_bytes = 4 * PAGE,
               .flags = RMH_NO_CACHE},
    .lengthy = true,
    .setup = hold_a_page_in_each_pool,
    .actors = {{attach, take_the_rest_of_both_pools}, {attach, trim_all, true}},
};
SCHED_CASE(rest_alloc)

static void hold_half_a_slab(void)
{
    held = take(2 * KIB, MUST_SUCCEED);
}

static void free_held(void)
{
    give(held);
}

static const struct sched_case trim_free = {
    .name = "trim-free",
    .summary = "a pool is trimmed the moment that its last block is freed",
    .config = {.max_pool_bytes = PAGE, .flags = RMH_NO_CACHE},
    .setup = hold_half_a_slab,
    .actors = {{attach, free_held}, {attach, trim_all, true}},
    .paths = {"pool_retired"},
};
SCHED_CASE(trim_free)

static void *other_half;

static void hold_a_whole_slab(void)
{
    hold_half_a_slab();
    other_half = take(2 * KIB, MUST_SUCCEED);
}

/* The allocation reads the slab's hints, so the search counts the other thread's as conflicts. */
static void free_the_rest_and_trim(void)
{
    give(other_half);
    give(take(2 * KIB, MUST_SUCCEED));
    trim_all();
}

static const struct sched_case trim_hint = {
    .name = "trim-hint",
    .summary = "a pool is emptied and trimmed before an earlier free has set its slab's hint",
    .config = {.max_pool_bytes = PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .setup = hold_a_whole_slab,
    .actors = {{attach, free_held}, {attach, free_the_rest_and_trim, true}},
    .paths = {"pool_retired"},
};
SCHED_CASE(trim_hint)

static void take_two_pages(void)
{
    take(2 * PAGE, MUST_SUCCEED);
}

static const struct sched_case trim_append = {
    .name = "trim-append",
    .summary = "the last pool in the list is removed while another is appended",
    .config = {.initial_bytes = PAGE, .max_pool_bytes = 2 * PAGE, .flags = RMH_NO_CACHE},
    .lengthy = true,
    .actors = {{attach, take_two_pages}, {attach, trim_all, true}},
    .paths = {"pool_retired"},
};
SCHED_CASE(trim_append)

static void take_two_pages_if_room(void)
{
    take(2 * PAGE, MAY_BE_FULL);
}

static void cycle_a_page_if_room(void)
{
    give(take_with(PAGE, 0, RMH_NO_WAIT, MAY_BE_FULL));
}

static const struct sched_case recycle = {
    .name = "pool-recycle",
    .summary = "an allocation trades an empty pool for a larger one while another uses it",
    .config = {.initial_bytes = PAGE,
               .max_bytes = 2 * PAGE,
               .flags = RMH_NO_CACHE | RMH_RECYCLE_POOLS},
    .lengthy = true,
    .actors = {{attach, take_two_pages_if_room}, {attach, cycle_a_page_if_room}},
    .paths = {"pool_recycled"},
};
SCHED_CASE(recycle)
