/* A pool is trimmed under a stalled thread, and new pools come to its addresses. */
#include "layout.h"

#define POOLS_OF_TWO_PAGES                                                                         \
    {                                                                                              \
        .initial_bytes = 2 * PAGE, .max_pool_bytes = 2 * PAGE, .flags = RMH_NO_CACHE               \
    }

static void trim_all(void)
{
    rmh_trim(heap, 0);
}

static void lay_out_two_pages(void)
{
    LAY_OUT(1, 1);
}

static void free_first(void)
{
    give_piece(0);
}

static void cycle_a_pool(void)
{
    give(take(2 * PAGE, MUST_SUCCEED));
}

static void replace_the_pool(void)
{
    give_piece(1);
    trim_all();
    take(PAGE, MUST_SUCCEED);
}

static const struct sched_case same = {
    .name = "successor-join",
    .summary = "a free has yet to join its hole when a new pool has the same address",
    .config = POOLS_OF_TWO_PAGES,
    .setup = lay_out_two_pages,
    .lengthy = true,
    .actors = {{attach, free_first}, {attach, replace_the_pool, true}},
    .paths = {"pool_retired", "late_join"},
};
SCHED_CASE(same)

/* The two new pools meet where the old one's two blocks did. */
static void replace_the_pool_with_two(void)
{
    give_piece(1);
    trim_all();
    void *first = take(2 * PAGE, MUST_SUCCEED);
    cycle_a_pool();
    give(first);
}

static const struct sched_case adjacent = {
    .name = "successor-adjacent",
    .summary = "a free's second look falls on the border of two new pools, and must not join them",
    .config = POOLS_OF_TWO_PAGES,
    .adjacent_pools = true,
    .setup = lay_out_two_pages,
    .lengthy = true,
    .actors = {{attach, free_first}, {attach, replace_the_pool_with_two, true}},
    .paths = {"pool_retired", "late_join"},
};
SCHED_CASE(adjacent)

static const struct sched_case two_trims = {
    .name = "successor-trim",
    .summary = "a trim seals a pool that another has released, and meets its empty successor",
    .config = POOLS_OF_TWO_PAGES,
    .lengthy = true,
    .actors = {{attach, trim_all, true}, {attach, trim_all, true}, {attach, cycle_a_pool}},
    .paths = {"pool_retired", "claim_lost"},
};
SCHED_CASE(two_trims)
