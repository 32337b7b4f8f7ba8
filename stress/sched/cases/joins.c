/* Joining holes: the second look, and holes in hand. */
#include "homes.h"
#include "layout.h"

static void free_first(void)
{
    give_piece(0);
}

static void free_second(void)
{
    give_piece(1);
}

static void lay_out_equals(void)
{
    LAY_OUT(2, 2);
}

static const struct sched_case tie = {
    .name = "join-tie",
    .summary = "two neighbours of one length are freed at once",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_equals,
    .actors = {{attach, free_first}, {attach, free_second}},
    .verify = take_longest_run,
    .paths = {"late_join"},
};
SCHED_CASE(tie)

static void lay_out_unequals(void)
{
    LAY_OUT(1, 3);
}

static void free_second_and_take_it_back(void)
{
    give_piece(1);
    take_pages(3, MUST_SUCCEED);
}

static const struct sched_case late = {
    .name = "join-late",
    .summary = "two neighbours are freed at once, and a late join never hides the longer",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_unequals,
    .actors = {{attach, free_first}, {attach_to_shard_1, free_second_and_take_it_back}},
    .paths = {"late_join"},
};
SCHED_CASE(late)

static void lay_out_a_block_between_holes(void)
{
    LAY_OUT(-3, 1, -2, 2);
}

static void take_both_holes(void)
{
    take_pages(3, MUST_SUCCEED);
    take_pages(2, MAY_BE_AGAIN);
}

static const struct sched_case between = {
    .name = "join-takes",
    .summary = "a free between two holes hides only the shorter, and not as a full heap",
    .config = UNCACHED_HEAP(8),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_holes,
    .actors = {{attach, free_second}, {attach, take_both_holes}},
    .paths = {"claim_lost"},
};
SCHED_CASE(between)

static void free_the_far_edge_and_take(void)
{
    give_piece(3);
    take_longest_run();
}

static const struct sched_case far_edge = {
    .name = "join-far-edge",
    .summary = "a free at the far edge of a hole that is in hand is joined late",
    .config = UNCACHED_HEAP(8),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_holes,
    .actors = {{attach, free_second}, {attach, free_the_far_edge_and_take}},
    .paths = {"late_join"},
};
SCHED_CASE(far_edge)

static void lay_out_three_holes(void)
{
    LAY_OUT(-3, 1, -2, 1, -3);
}

static const struct sched_case shared = {
    .name = "join-shared",
    .summary = "two frees each want the hole between them in hand",
    .config = UNCACHED_HEAP(10),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_three_holes,
    .actors = {{attach, free_second}, {attach, free_the_far_edge_and_take}},
    .paths = {"late_join"},
};
SCHED_CASE(shared)

enum {
    ROW_PIECES = 9,
    ROW_FREERS = 3
};

static size_t order[ROW_PIECES];
static size_t next_in_order;

static void lay_out_a_shuffled_row(void)
{
    LAY_OUT(2, 1, 3, 3, 1, 2, 4, 1, 2);
    next_in_order = 0;
    for (size_t i = 0; i < ROW_PIECES; i++) {
        size_t other = case_random(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

static void free_a_share(void)
{
    for (size_t i = 0; i < ROW_PIECES / ROW_FREERS; i++) {
        give_piece(order[next_in_order++]);
    }
}

static void free_a_share_and_take(void)
{
    free_a_share();
    take_longest_run();
}

static const struct sched_case row = {
    .name = "join-row",
    .summary = "three threads free a row of blocks in any order, and one takes the longest run",
    .config = UNCACHED_HEAP(19),
    .large = true,
    .setup = lay_out_a_shuffled_row,
    .actors = {{attach, free_a_share}, {attach, free_a_share}, {attach, free_a_share_and_take}},
};
SCHED_CASE(row)
