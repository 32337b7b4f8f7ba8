/* Page runs: claim, rollback, and the summary that steers the search. */
#include "case.h"

#define HEAP_OF(pages)                                                                             \
    {                                                                                              \
        .initial_bytes = (pages)*PAGE, .max_bytes = (pages)*PAGE, .flags = RMH_NO_CACHE            \
    }

static void *held[2];

static void hold_first_page(void)
{
    take(PAGE, MUST_SUCCEED);
}

static void take_across_two_words(void)
{
    take_with(96 * PAGE, 0, RMH_NO_WAIT, MAY_BE_FULL);
}

static void take_second_word(void)
{
    take_with(64 * PAGE, 64 * PAGE, RMH_NO_WAIT, MAY_BE_FULL);
}

/* Whichever of the other two wins, a page is left. */
static void take_a_page(void)
{
    take(PAGE, MAY_BE_AGAIN);
}

static const struct sched_case claim = {
    .name = "run-claim",
    .summary = "two claims collide in their second word, and one rolls back",
    .config = HEAP_OF(128),
    .setup = hold_first_page,
    .actors = {{attach, take_across_two_words}, {attach, take_second_word}},
    .paths = {"claim_lost"},
};
SCHED_CASE(claim)

static const struct sched_case rollback = {
    .name = "run-rollback",
    .summary = "a claim that will roll back must not make a third thread see a full heap",
    .config = HEAP_OF(128),
    .setup = hold_first_page,
    .actors = {{attach, take_across_two_words}, {attach, take_second_word}, {attach, take_a_page}},
    .paths = {"claim_lost", "transit_wait"},
};
SCHED_CASE(rollback)

static void hold_both_pages(void)
{
    held[0] = take(PAGE, MUST_SUCCEED);
    held[1] = take(PAGE, MUST_SUCCEED);
}

static void free_first(void)
{
    give(held[0]);
}

static void search_then_free_second(void)
{
    take_with(PAGE, 0, RMH_NO_WAIT, MAY_BE_FULL);
    give(held[1]);
}

static const struct sched_case summary = {
    .name = "run-summary",
    .summary = "a search lowers the summary while neighbouring runs are released",
    .config = HEAP_OF(2),
    .setup = hold_both_pages,
    .actors = {{attach, free_first}, {attach, search_then_free_second}},
    .paths = {"slab_retired"},
};
SCHED_CASE(summary)

enum {
    HOLE_PAGES = 1600, /* further than a release looks back at first */
    NEIGHBOUR_PAGES = 192,
};

static void leave_a_hole_before_a_neighbour(void)
{
    void *hole = take(HOLE_PAGES * PAGE, MUST_SUCCEED);
    held[0] = take(NEIGHBOUR_PAGES * PAGE, MUST_SUCCEED);
    give(hole);
}

static void search_for_more_than_the_hole(void)
{
    take_with((HOLE_PAGES + 1) * PAGE, 0, RMH_NO_WAIT, MAY_BE_FULL);
}

static const struct sched_case reach = {
    .name = "run-reach",
    .summary = "a search measures a long hole exactly while the run after it is released",
    .config = HEAP_OF(HOLE_PAGES + NEIGHBOUR_PAGES),
    .setup = leave_a_hole_before_a_neighbour,
    .actors = {{attach, free_first}, {attach, search_for_more_than_the_hole}},
    .paths = {"slab_retired"},
};
SCHED_CASE(reach)
