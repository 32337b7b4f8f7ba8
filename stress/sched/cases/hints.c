/* The slabs' hints: at each level, one thread clears a stale bit while another needs it set. */
#include "alloc/store/index.h"
#include "case.h"

enum {
    ROOT_NODES = ROW_NODES,
    TWO_LEVELS_NODES = ROW_NODES + ROW_FANOUT * ROW_NODES,
};

/* The two blocks of each of the last two slabs. */
static void *halves[2][2];

/* Full slabs use up the low nodes of the index. Two more fill the heap. */
static void fill_behind(size_t nodes)
{
    for (size_t block = 0; block < 2 * (nodes + 2); block++) {
        halves[block / 2 % 2][block % 2] = take(PAGE / 2, MUST_SUCCEED);
    }
}

static void take_half(void)
{
    take_with(PAGE / 2, 0, RMH_NO_WAIT, MUST_SUCCEED);
}

static void free_into_the_first(void)
{
    give(halves[0][0]);
}

static void free_into_the_second(void)
{
    give(halves[1][0]);
}

/* The other free may retire the slab, whose page is then in flight. */
static void take_half_unless_retired(void)
{
    take_with(PAGE / 2, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static void hint_one_slab(void)
{
    fill_behind(0);
    give(halves[0][1]);
}

static const struct sched_case node = {
    .name = "hint-node",
    .summary = "a block returns to a slab while the slab's bit is being cleared",
    .config = UNCACHED_HEAP(2),
    .setup = hint_one_slab,
    .actors = {{attach, take_half_unless_retired}, {attach, free_into_the_first}},
    .paths = {"slab_reused", "slab_retired"},
};
SCHED_CASE(node)

static void fill_the_root(void)
{
    fill_behind(ROOT_NODES);
}

static void hint_below_the_root(void)
{
    fill_the_root();
    free_into_the_first();
}

static void hint_two_levels_down(void)
{
    fill_behind(TWO_LEVELS_NODES);
    free_into_the_first();
}

static const struct sched_case row = {
    .name = "hint-row",
    .summary = "a row below the root gains a slab while the bit that leads to it is being cleared",
    .config = UNCACHED_HEAP(ROOT_NODES + 2),
    .setup = hint_below_the_root,
    .actors = {{attach, take_half}, {attach, free_into_the_second}},
};
SCHED_CASE(row)

static const struct sched_case deep_row = {
    .name = "hint-deep-row",
    .summary = "the same two levels below the root",
    .config = UNCACHED_HEAP(TWO_LEVELS_NODES + 2),
    .setup = hint_two_levels_down,
    .actors = {{attach, take_half}, {attach, free_into_the_second}},
};
SCHED_CASE(deep_row)

static void free_into_the_second_and_take(void)
{
    free_into_the_second();
    take_half();
}

static const struct sched_case climb = {
    .name = "hint-climb",
    .summary = "a slab is hinted in a row whose first hint has not yet reached the top",
    .config = UNCACHED_HEAP(ROOT_NODES + 2),
    .setup = fill_the_root,
    .actors = {{attach, free_into_the_first}, {attach, free_into_the_second_and_take}},
};
SCHED_CASE(climb)
