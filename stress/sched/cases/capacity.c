/* Limits and upkeep: headroom, the cap on pools, and maintenance. */
#include "case.h"

#define LARGER_THAN_A_STEP (3 * MIB)

static unsigned granted;

static void reset(void)
{
    granted = 0;
}

static void take_an_ordinary_page(void)
{
    granted += take(PAGE, MAY_BE_FULL) != NULL;
}

static void be_refused_the_headroom(void)
{
    if (take_with(PAGE, 0, RMH_NO_WAIT, MAY_BE_FULL)) {
        fault("an ordinary allocation has taken the headroom");
    }
}

static void cycle_the_headroom(void)
{
    give(take_with(PAGE, 0, RMH_USE_HEADROOM | RMH_NO_WAIT, MUST_SUCCEED));
}

static void one_page_was_granted(void)
{
    if (granted != 1) {
        fault("%u ordinary pages are granted where the limits allow one", granted);
    }
}

static const struct sched_case headroom = {
    .name = "headroom",
    .summary = "at the cap, only a flagged allocation gets the headroom",
    .config = {.initial_bytes = PAGE,
               .max_bytes = 2 * PAGE,
               .headroom_bytes = PAGE,
               .flags = RMH_NO_CACHE},
    .setup = take_an_ordinary_page,
    .actors = {{attach, be_refused_the_headroom}, {attach, cycle_the_headroom}},
};
SCHED_CASE(headroom)

static const struct sched_case pool_count = {
    .name = "pool-count",
    .summary = "two threads each need the last pool that max_pools allows",
    .config = {.max_pool_bytes = PAGE, .max_pools = 1, .flags = RMH_NO_CACHE},
    .setup = reset,
    .actors = {{attach, take_an_ordinary_page}, {attach, take_an_ordinary_page}},
    .verify = one_page_was_granted,
    .paths = {"growth_wait"},
};
SCHED_CASE(pool_count)

static void maintain(void)
{
    if (rmh_maintain(heap) != RMH_OK) {
        fault("rmh_maintain: %s", rmh_last_error());
    }
}

static void be_refused_a_page(void)
{
    reset();
    if (take(PAGE, MAY_BE_AGAIN)) {
        fault("an allocation has grown a maintained heap");
    }
}

static void try_a_large_block(void)
{
    granted += take(LARGER_THAN_A_STEP, MAY_BE_AGAIN) != NULL;
}

static void refused_request_is_served(void)
{
    if (granted == 0) {
        maintain();
        take(LARGER_THAN_A_STEP, MUST_SUCCEED);
    }
}

static const struct sched_case maintenance = {
    .name = "maintain-alloc",
    .summary = "a request that is refused while maintenance runs is not forgotten",
    .config = {.flags = RMH_NO_CACHE | RMH_MAINTAINED},
    .setup = be_refused_a_page,
    .actors = {{attach, try_a_large_block}, {attach, maintain, true}},
    .verify = refused_request_is_served,
};
SCHED_CASE(maintenance)
