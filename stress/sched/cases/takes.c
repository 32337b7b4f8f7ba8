/* Taking pages from holes, while other threads change those holes. */
#include "homes.h"
#include "layout.h"
#include "oracle.h"

static void take_two_pages(void)
{
    take_pages(2, MUST_SUCCEED);
}

static const struct sched_case two_takes = {
    .name = "hole-two-takes",
    .summary = "two threads each take half of one hole",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .two_frozen = true,
    .actors = {{attach, take_two_pages}, {attach, take_two_pages}},
    .paths = {"claim_lost"},
};
SCHED_CASE(two_takes)

/* It could add a pool, but never needs to. */
#define GROWING_HEAP(pages)                                                                        \
    {                                                                                              \
        .initial_bytes = (pages)*PAGE, .max_pool_bytes = (pages)*PAGE, .flags = RMH_NO_CACHE       \
    }

static void heap_has_not_grown(void)
{
    if (oracle_registrations() != 1) {
        fault("the heap has grown, although a hole had room throughout");
    }
}

static void take_a_page_or_grow(void)
{
    take(PAGE, MUST_SUCCEED);
}

static void take_most_pages(void)
{
    take(16 * PAGE, MUST_SUCCEED);
}

static const struct sched_case shrinking = {
    .name = "hole-shrinks",
    .summary = "the only hole drops to a class that a search has passed",
    .config = GROWING_HEAP(20),
    .lengthy = true,
    .actors = {{attach, take_a_page_or_grow}, {attach, take_most_pages}},
    .verify = heap_has_not_grown,
    .paths = {"take_around"},
};
SCHED_CASE(shrinking)

/* Only the first page would do, and that is live. */
static void search_in_vain(void)
{
    take_with(PAGE, 32 * PAGE, RMH_NO_WAIT, MAY_BE_FULL);
}

static void lay_out_a_short_hole(void)
{
    LAY_OUT(1, -2, 29);
    search_in_vain();
}

/* An aligned request skips the quick try, so one search decides it. */
static void take_an_aligned_page(void)
{
    take_with(PAGE, 2 * PAGE, RMH_NO_WAIT, MUST_SUCCEED);
}

static void search_in_vain_then_take(void)
{
    search_in_vain();
    take_an_aligned_page();
}

static void free_the_rest(void)
{
    give_piece(2);
}

static const struct sched_case lengthening = {
    .name = "hole-lengthens",
    .summary = "the only hole grows, and changes lists during a search",
    .config = UNCACHED_HEAP(32),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_short_hole,
    .actors = {{attach_to_shard_1, take_an_aligned_page}, {attach, free_the_rest}},
    .paths = {"take_around"},
};
SCHED_CASE(lengthening)

static const struct sched_case passed = {
    .name = "hole-passed",
    .summary = "a search that cannot use a growing hole does not hide it from the next",
    .config = UNCACHED_HEAP(32),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_short_hole,
    .actors = {{attach, search_in_vain_then_take}, {attach, free_the_rest}},
    .paths = {"take_around"},
};
SCHED_CASE(passed)

static void lay_out_a_misaligned_hole(void)
{
    LAY_OUT(1, -7);
}

/* Leaves three pages before its block and two after it, unless those were taken first. */
static void take_the_middle(void)
{
    take_with(2 * PAGE, 4 * PAGE, RMH_NO_WAIT, MAY_BE_FULL);
}

/* Only the pages before the other block hold this one. */
static void take_the_front(void)
{
    take_pages(3, MAY_BE_AGAIN);
}

static const struct sched_case aligned = {
    .name = "hole-aligned",
    .summary = "an aligned take cuts a hole in three, and the pages that it skips are in flight",
    .config = UNCACHED_HEAP(8),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_misaligned_hole,
    .actors = {{attach, take_the_middle}, {attach, take_the_front}},
    .paths = {"claim_lost", "in_flight_wait"},
};
SCHED_CASE(aligned)
