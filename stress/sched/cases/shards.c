/* Takes and gives of threads that have different shards, and holes that move between those. */
#include "homes.h"
#include "layout.h"

static void take_two_pages(void)
{
    take_pages(2, MUST_SUCCEED);
}

static void free_first(void)
{
    give_piece(0);
}

static void free_second(void)
{
    give_piece(1);
}

static void free_fourth(void)
{
    give_piece(3);
}

static void put_a_hole_in_each_shard(void)
{
    LAY_OUT(-2, 1, 4);
    give_piece_to(2, 1);
}

static const struct sched_case takes_case = {
    .name = "shard-takes",
    .summary = "three threads take all that two shards have, from their own or another's",
    .config = UNCACHED_HEAP(7),
    .lengthy = true,
    .two_frozen = true,
    .setup = put_a_hole_in_each_shard,
    .actors = {{attach, take_two_pages},
               {attach_to_shard_1, take_two_pages},
               {attach_to_shard_2, take_two_pages}},
    .paths = {"take_around", "claim_lost"},
};
SCHED_CASE(takes_case)

static void lay_out_a_block_between_shards(void)
{
    LAY_OUT(-2, 1, 3);
    give_piece_to(2, 1);
}

/* An aligned request skips the quick try, so one search decides it. */
static void take_both_holes(void)
{
    take_pages(3, MUST_SUCCEED);
    take_with(2 * PAGE, 2 * PAGE, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static const struct sched_case take_give_case = {
    .name = "shard-take-give",
    .summary = "a free moves the shorter hole to the shard of the longer, while both are taken",
    .config = UNCACHED_HEAP(6),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_shards,
    .actors = {{attach_to_shard_2, free_second}, {attach_to_shard_1, take_both_holes}},
    .paths = {"claim_lost", "take_around", "give_around"},
};
SCHED_CASE(take_give_case)

static void lay_out_two_blocks(void)
{
    LAY_OUT(2, 2);
}

static const struct sched_case late_join_case = {
    .name = "shard-late-join",
    .summary = "two neighbours are freed at once into two shards",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_two_blocks,
    .actors = {{attach, free_first}, {attach_to_shard_1, free_second}},
    .verify = take_longest_run,
    .paths = {"late_join"},
};
SCHED_CASE(late_join_case)

static void put_three_holes_in_three_shards(void)
{
    LAY_OUT(-3, 1, 2, 1, 3);
    give_piece_to(2, 1);
    give_piece_to(4, 2);
}

static const struct sched_case gives_case = {
    .name = "shard-gives",
    .summary = "two frees, in two shards, each want the hole between them from a third",
    .config = UNCACHED_HEAP(10),
    .lengthy = true,
    .two_frozen = true,
    .setup = put_three_holes_in_three_shards,
    .actors = {{attach, free_second}, {attach_to_shard_1, free_fourth}},
    .verify = take_longest_run,
    .paths = {"claim_lost", "late_join"},
};
SCHED_CASE(gives_case)

static void take_two_pages_unless_in_hand(void)
{
    take_pages(2, MAY_BE_AGAIN);
}

static const struct sched_case gives_take_case = {
    .name = "shard-gives-take",
    .summary = "the same while a third thread takes",
    .config = UNCACHED_HEAP(10),
    .lengthy = true,
    .two_frozen = true,
    .setup = put_three_holes_in_three_shards,
    .actors = {{attach, free_second},
               {attach_to_shard_1, free_fourth},
               {attach_to_shard_1, take_two_pages_unless_in_hand}},
    .paths = {"give_around", "take_around"},
};
SCHED_CASE(gives_take_case)

static void stall_the_editor_of_the_only_hole(void)
{
    LAY_OUT(2, 1);
    give_piece_to(0, 2);
    stall_editor(2);
}

static const struct sched_case watch_case = {
    .name = "shard-watch",
    .summary = "the only hole moves to a shard that a search has passed",
    .config = UNCACHED_HEAP(3),
    .two_frozen = true,
    .setup = stall_the_editor_of_the_only_hole,
    .actors = {{attach_to_shard_1, free_second}, {attach, take_two_pages_unless_in_hand}},
    .paths = {"give_around", "take_around"},
};
SCHED_CASE(watch_case)

static void lay_out_a_hole_before_two_blocks(void)
{
    LAY_OUT(-2, 1, 4);
}

static void free_third(void)
{
    give_piece(2);
}

/* Whatever the frees have done, the first take leaves two pages in one hole. */
static void take_four_pages_and_two(void)
{
    take_pages(4, MAY_BE_FULL);
    take_two_pages_unless_in_hand();
}

static const struct sched_case late_take_case = {
    .name = "shard-late-take",
    .summary = "a late join holds the shorter hole while the longer is taken",
    .config = UNCACHED_HEAP(7),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_hole_before_two_blocks,
    .actors = {{attach, free_second},
               {attach_to_shard_1, free_third},
               {attach, take_four_pages_and_two}},
    .paths = {"late_join"},
};
SCHED_CASE(late_take_case)

static void lay_out_a_block_between_equal_holes(void)
{
    LAY_OUT(-2, 1, -2);
}

static void take_two_pages_twice(void)
{
    take_two_pages_unless_in_hand();
    take_two_pages_unless_in_hand();
}

static const struct sched_case in_hand_case = {
    .name = "shard-in-hand",
    .summary = "a join within one shard has a hole in hand while the other is taken",
    .config = UNCACHED_HEAP(5),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_equal_holes,
    .actors = {{attach, free_second}, {attach_to_shard_1, take_two_pages_twice}},
    .paths = {"take_around", "claim_lost"},
};
SCHED_CASE(in_hand_case)
