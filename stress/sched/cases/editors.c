/* Going around a stalled editor: one that is relisting, or one that never leaves. */
#include "atomics/sync.h"
#include "homes.h"
#include "layout.h"

static void take_a_page(void)
{
    take_pages(1, MUST_SUCCEED);
}

static void take_three_pages(void)
{
    take_pages(3, MUST_SUCCEED);
}

static void take_four_pages(void)
{
    take_pages(4, MUST_SUCCEED);
}

static void free_second(void)
{
    give_piece(1);
}

static void free_fourth(void)
{
    give_piece(3);
}

static const struct sched_case transit_case = {
    .name = "editor-transit",
    .summary = "a take finds the only hole while its editor has it in no list",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .two_frozen = true,
    .actors = {{attach, take_a_page}, {attach_to_shard_1, take_three_pages}},
    .paths = {"take_around"},
};
SCHED_CASE(transit_case)

static void lay_out_a_list_of_two(void)
{
    LAY_OUT(-4, 1, -4);
}

static const struct sched_case relists_case = {
    .name = "editor-relists",
    .summary = "a take reads a list while the editor moves that list's head to another",
    .config = UNCACHED_HEAP(9),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_list_of_two,
    .actors = {{attach, take_three_pages}, {attach_to_shard_1, take_four_pages}},
    .paths = {"take_around"},
};
SCHED_CASE(relists_case)

static void lay_out_a_block_between_holes(void)
{
    LAY_OUT(-1, 1, -2);
}

static void take_two_pages(void)
{
    take_pages(2, MUST_SUCCEED);
}

static const struct sched_case two_relists_case = {
    .name = "editor-two-relists",
    .summary = "a take reads the lists while a join lists one node and then unlists another",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_holes,
    .actors = {{attach, free_second}, {attach_to_shard_1, take_two_pages}},
    .paths = {"take_around"},
};
SCHED_CASE(two_relists_case)

static void stall_the_editor(void)
{
    stall_editor(0);
}

static const struct sched_case too_high_case = {
    .name = "editor-too-high",
    .summary = "a hole that was cut in place is found in its old list, and relisted later",
    .config = UNCACHED_HEAP(8),
    .lengthy = true,
    .two_frozen = true,
    .setup = stall_the_editor,
    .actors = {{attach, take_four_pages},
               {attach, take_three_pages},
               {attach_to_shard_1, take_a_page}},
    .paths = {"new_home", "take_around", "claim_lost"},
};
SCHED_CASE(too_high_case)

static void stall_behind_a_misaligned_hole(void)
{
    LAY_OUT(1, -7);
    stall_the_editor();
}

static void take_all_around_a_refusal(void)
{
    take_four_pages();
    take_pages(4, MAY_BE_FULL);
    take_three_pages();
}

static void be_refused_an_aligned_page(void)
{
    take_with(PAGE, 8 * PAGE, RMH_NO_WAIT, MAY_BE_FULL);
}

static const struct sched_case stall_case = {
    .name = "editor-stall",
    .summary = "a stall that one refusal records rules out no hole that would do for another",
    .config = UNCACHED_HEAP(8),
    .lengthy = true,
    .two_frozen = true,
    .setup = stall_behind_a_misaligned_hole,
    .actors = {{attach_to_shard_1, take_all_around_a_refusal},
               {attach_to_shard_1, be_refused_an_aligned_page}},
    .paths = {"take_around"},
};
SCHED_CASE(stall_case)

static void lay_out_a_block_between_shards(void)
{
    LAY_OUT(-3, 1, 3);
    give_piece_to(2, 1);
}

/* The refusal comes while this thread holds both holes. The first then returns to its node. */
static void record_a_stall_then_take(void)
{
    void *first = take_pages(3, MAY_BE_AGAIN);
    take_pages(3, MAY_BE_AGAIN);
    take_pages(3, MAY_BE_FULL);
    give(first);
    sync_pause(0); /* The editor goes on here, at no cost in preemptions. */
    if (first) {
        take_pages(3, MAY_BE_AGAIN);
    }
}

static const struct sched_case resumes_case = {
    .name = "editor-resumes",
    .summary = "a stalled editor goes on, and takes in hand a hole that its stall rules out",
    .config = UNCACHED_HEAP(7),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_shards,
    .actors = {{attach, free_second}, {attach, record_a_stall_then_take}},
    .paths = {"take_around", "claim_lost"},
};
SCHED_CASE(resumes_case)

static void take_an_aligned_page(void)
{
    take_with(PAGE, 2 * PAGE, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static const struct sched_case aligned_case = {
    .name = "editor-aligned",
    .summary = "two aligned takes cut a hole in place, and give back what they skip",
    .config = UNCACHED_HEAP(8),
    .lengthy = true,
    .two_frozen = true,
    .setup = stall_behind_a_misaligned_hole,
    .actors = {{attach_to_shard_1, take_an_aligned_page},
               {attach_to_shard_1, take_an_aligned_page}},
    .paths = {"take_around", "claim_lost"},
};
SCHED_CASE(aligned_case)

static void stall_behind_three_holes(void)
{
    LAY_OUT(-3, 1, -2, 1, -3);
    stall_the_editor();
}

static const struct sched_case gives_case = {
    .name = "editor-gives",
    .summary = "two frees go around one editor, and both want the hole between them",
    .config = UNCACHED_HEAP(10),
    .lengthy = true,
    .two_frozen = true,
    .setup = stall_behind_three_holes,
    .actors = {{attach_to_shard_1, free_second}, {attach_to_shard_2, free_fourth}},
    .verify = take_longest_run,
    .paths = {"give_around", "late_join"},
};
SCHED_CASE(gives_case)

static void stall_every_editor(void)
{
    LAY_OUT(-1, 1, 1, 1, 4);
    give_piece_to(4, 1);
    stall_editor(0);
    stall_editor(1);
    stall_headroom_editor();
}

static void free_and_take_it_back(void)
{
    free_second();
    take_pages(2, MUST_SUCCEED);
}

static const struct sched_case everywhere_case = {
    .name = "editor-everywhere",
    .summary = "with an editor stalled in every shard, a free and a take both finish",
    .config = UNCACHED_HEAP(8),
    .lengthy = true,
    .two_frozen = true,
    .setup = stall_every_editor,
    .actors = {{attach_to_shard_1, free_and_take_it_back}, {attach_to_shard_1, take_a_page}},
    .paths = {"give_around", "take_around"},
};
SCHED_CASE(everywhere_case)

static void stall_behind_a_hole_and_a_block(void)
{
    LAY_OUT(-2, 1);
    stall_the_editor();
}

static void trim_all(void)
{
    rmh_trim(heap, 0);
}

static void free_and_take_a_page(void)
{
    free_second();
    take(PAGE, MAY_BE_AGAIN);
}

static const struct sched_case trim_case = {
    .name = "editor-trim",
    .summary = "a pool is emptied around a stalled editor, trimmed, and used again",
    .config = UNCACHED_HEAP(3),
    .lengthy = true,
    .two_frozen = true,
    .setup = stall_behind_a_hole_and_a_block,
    .actors = {{attach_to_shard_1, free_and_take_a_page}, {attach_to_shard_1, trim_all, true}},
    .paths = {"give_around", "pool_retired"},
};
SCHED_CASE(trim_case)

static void try_for_the_grown_hole(void)
{
    take_pages(17, MAY_BE_FULL);
}

/* Holes of 16 and 17 pages share a list, and the refusal marks this one as too short. */
static void lay_out_two_holes_under_a_ceiling(void)
{
    LAY_OUT(1, -16, 1, -16);
    try_for_the_grown_hole();
}

static void free_first(void)
{
    give_piece(0);
}

static const struct sched_case ceiling_case = {
    .name = "editor-ceiling",
    .summary = "a hole grows past its list's ceiling without changing class",
    .config = UNCACHED_HEAP(34),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_two_holes_under_a_ceiling,
    .actors = {{attach, free_first}, {attach_to_shard_1, try_for_the_grown_hole}},
    .paths = {"take_around"},
};
SCHED_CASE(ceiling_case)
