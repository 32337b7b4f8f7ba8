/* The index's hints: at each level, one thread clears a stale bit while another needs it set. */
#include "alloc/store/index.h"
#include "layout.h"

static void lay_out_a_hole_and_a_page(void)
{
    LAY_OUT(-3, 1);
}

static void take_a_page(void)
{
    take_pages(1, MUST_SUCCEED);
}

static void free_second(void)
{
    give_piece(1);
}

static const struct sched_case node = {
    .name = "hint-node",
    .summary = "a hole returns to a class while its bit there is being cleared",
    .config = UNCACHED_HEAP(4),
    .setup = lay_out_a_hole_and_a_page,
    .actors = {{attach, take_a_page}, {attach, free_second}},
    .paths = {"claim_lost"},
};
SCHED_CASE(node)

enum {
    ROOT_NODES = ROW_NODES,
    TWO_LEVELS_NODES = ROW_NODES + ROW_FANOUT * ROW_NODES,
    TAIL_PAGES = 7,
};

static size_t last_piece;

/* Holes of one page use up the low nodes. Then come a hole and a block, of three pages each. */
static void lay_out_behind(size_t nodes)
{
    int lengths[2 * TWO_LEVELS_NODES + 3];
    for (size_t i = 0; i < 2 * nodes; i++) {
        lengths[i] = i % 2 ? 1 : -1;
    }
    last_piece = 2 * nodes + 2;
    lengths[last_piece - 2] = -3;
    lengths[last_piece - 1] = 1;
    lengths[last_piece] = 3;
    lay_out(lengths, last_piece + 1);
}

static void fill_the_root(void)
{
    lay_out_behind(ROOT_NODES);
}

static void fill_two_levels(void)
{
    lay_out_behind(TWO_LEVELS_NODES);
}

static void take_three_pages(void)
{
    take_pages(3, MUST_SUCCEED);
}

static void free_last(void)
{
    give_piece(last_piece);
}

static const struct sched_case row = {
    .name = "hint-row",
    .summary = "a row below the root gains a hole while the bit that leads to it is being cleared",
    .config = UNCACHED_HEAP(2 * ROOT_NODES + TAIL_PAGES),
    .setup = fill_the_root,
    .actors = {{attach, take_three_pages}, {attach, free_last}},
};
SCHED_CASE(row)

static const struct sched_case deep_row = {
    .name = "hint-deep-row",
    .summary = "the same two levels below the root",
    .config = UNCACHED_HEAP(2 * TWO_LEVELS_NODES + TAIL_PAGES),
    .setup = fill_two_levels,
    .actors = {{attach, take_three_pages}, {attach, free_last}},
};
SCHED_CASE(deep_row)

/* The last block was a hole of its length, which leaves that group's bit stale. */
static void leave_a_stale_group(void)
{
    LAY_OUT(-20, 1, 9);
}

static void free_third(void)
{
    give_piece(2);
}

static const struct sched_case group = {
    .name = "hint-group",
    .summary = "a group of classes gains a hole while a search clears its bit",
    .config = UNCACHED_HEAP(30),
    .setup = leave_a_stale_group,
    .actors = {{attach, take_a_page}, {attach, free_third}},
};
SCHED_CASE(group)

/* No hole has been in the group of the two blocks of nine pages. */
static void lay_out_two_of_a_new_group(void)
{
    LAY_OUT(9, 1, 9, 16);
}

static void free_first(void)
{
    give_piece(0);
}

static void free_third_and_take_it_back(void)
{
    give_piece(2);
    take_pages(9, MUST_SUCCEED);
}

static const struct sched_case climb = {
    .name = "hint-climb",
    .summary = "a hole is hinted in a row whose first hint has not yet reached the top",
    .config = UNCACHED_HEAP(35),
    .setup = lay_out_two_of_a_new_group,
    .actors = {{attach, free_first}, {attach, free_third_and_take_it_back}},
};
SCHED_CASE(climb)
