/* Nodes that pass between shards, and the headroom, whose holes must not pass with them. */
#include "alloc/store/node.h"
#include "homes.h"
#include "layout.h"

/* The pages alternate: those at even places are freed, and each then needs a node. */
static void free_apart(size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        give_piece(2 * i);
    }
}

static void take_singly(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        take_pages(1, MUST_SUCCEED);
    }
}

static void lay_out_pages(size_t count)
{
    int lengths[32];
    for (size_t i = 0; i < count; i++) {
        lengths[i] = 1;
    }
    lay_out(lengths, count);
}

_Static_assert(NODE_BATCH == 2, "the cases count on a shard returning 2 nodes once it has 4");

static void be_about_to_return_a_batch(void)
{
    lay_out_pages(12);
    free_apart(0, 4);
    take_singly(3);
}

static void take_a_page(void)
{
    take_singly(1);
}

static void free_fifth(void)
{
    free_apart(4, 1);
}

static void free_sixth(void)
{
    free_apart(5, 1);
}

static const struct sched_case batches_case = {
    .name = "node-batches",
    .summary = "one shard returns a batch of nodes while two others each need one",
    .config = UNCACHED_HEAP(12),
    .lengthy = true,
    .two_frozen = true,
    .setup = be_about_to_return_a_batch,
    .actors = {{attach, take_a_page},
               {attach_to_shard_1, free_fifth},
               {attach_to_shard_2, free_sixth}},
};
SCHED_CASE(batches_case)

static void return_two_batches(void)
{
    lay_out_pages(30);
    free_apart(0, 6);
    take_singly(6);
}

static void use_two_batches(void)
{
    free_apart(6, 3);
}

static void take_both_batches_and_return_the_first(void)
{
    free_apart(9, 4);
    take_singly(4);
    free_apart(13, 2);
}

static const struct sched_case same_top_case = {
    .name = "node-same-top",
    .summary = "the stack of batches gets its top back while another thread is popping it",
    .config = UNCACHED_HEAP(30),
    .lengthy = true,
    .setup = return_two_batches,
    .actors = {{attach_to_shard_1, use_two_batches},
               {attach_to_shard_2, take_both_batches_and_return_the_first}},
};
SCHED_CASE(same_top_case)

/* Taking the rest of the second piece makes shard 0 return that node. */
static void lay_out_the_last_hole_of_a_shard(void)
{
    LAY_OUT(1, -3, 1, -1, 1, -1, 1, -1, 1, 2);
    take_singly(3);
}

static void grow_by_a_page(size_t place)
{
    rmh_block_t block;
    if (rmh_resize(heap, piece_address(place), 2 * PAGE, &block) == RMH_OK) {
        forget_block(block.address);
        record_block(block);
    }
}

static void cut_both_holes_from_outside(void)
{
    grow_by_a_page(0);
    grow_by_a_page(8);
}

static void move_the_node(void)
{
    take_pages(2, MUST_SUCCEED);
    move_home(1);
    give_piece(9);
}

static const struct sched_case dirty_moves_case = {
    .name = "node-dirty-moves",
    .summary = "a node that was cut from outside is in another shard before it is relisted",
    .config = UNCACHED_HEAP(13),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_the_last_hole_of_a_shard,
    .actors = {{attach_to_shard_1, cut_both_holes_from_outside}, {attach, move_the_node}},
    .paths = {"claim_lost"},
};
SCHED_CASE(dirty_moves_case)

static size_t nodes_before;

static void fill_a_shard_that_then_idles(void)
{
    lay_out_pages(30);
    move_home(1);
    free_apart(0, 8);
    nodes_before = nodes_ever_used();
}

/* The joins move every hole out of the idle shard. The frees after them need five more nodes. */
static void empty_the_idle_shard_and_need_nodes(void)
{
    for (size_t place = 1; place < 16; place += 2) {
        give_piece(place);
    }
    free_apart(9, 6);
}

static void its_nodes_were_reused(void)
{
    if (nodes_ever_used() > nodes_before + NODE_BATCH) {
        fault("nodes without holes pile up in an idle shard");
    }
}

static const struct sched_case sweep_case = {
    .name = "node-sweep",
    .summary = "nodes that were emptied from outside leave a shard that nobody enters",
    .config = UNCACHED_HEAP(30),
    .setup = fill_a_shard_that_then_idles,
    .actors = {{attach, empty_the_idle_shard_and_need_nodes}},
    .verify = its_nodes_were_reused,
};
SCHED_CASE(sweep_case)

static void stall_the_editor(void)
{
    stall_editor(0);
}

static void take_two_pages(void)
{
    take_pages(2, MUST_SUCCEED);
}

/* The longest hole's node ends up in the middle of the stack, and alone has two pages left. */
static void make_three_nodes_dirty(void)
{
    LAY_OUT(-1, 1, -7, 1, -2, 1, -1);
    stall_the_editor();
    take_a_page();
    take_pages(3, MUST_SUCCEED);
    take_two_pages();
}

static void take_a_page_once_the_editor_leaves(void)
{
    resume_editors();
    take_a_page();
}

static const struct sched_case dirty_again_case = {
    .name = "node-dirty-again",
    .summary = "a dirty node is cut again, before or while the next editor relists it",
    .config = UNCACHED_HEAP(14),
    .lengthy = true,
    .two_frozen = true,
    .setup = make_three_nodes_dirty,
    .actors = {{attach_to_shard_1, take_two_pages},
               {attach_to_shard_1, take_a_page_once_the_editor_leaves}},
    .paths = {"take_around"},
};
SCHED_CASE(dirty_again_case)

enum {
    ORDINARY_PAGES = 10,
    HEADROOM_PAGES = 6
};

#define HEAP_WITH_HEADROOM                                                                         \
    {                                                                                              \
        .initial_bytes = ORDINARY_PAGES * PAGE,                                                    \
        .max_bytes = (ORDINARY_PAGES + HEADROOM_PAGES) * PAGE,                                     \
        .headroom_bytes = HEADROOM_PAGES * PAGE, .flags = RMH_NO_CACHE                             \
    }

static char *headroom[HEADROOM_PAGES];

static void take_every_page(void)
{
    lay_out_pages(ORDINARY_PAGES);
    for (size_t i = 0; i < HEADROOM_PAGES; i++) {
        headroom[i] = take_with(PAGE, 0, RMH_USE_HEADROOM, MUST_SUCCEED);
    }
}

static void take_an_ordinary_page(void)
{
    char *page = take_pages(1, MAY_BE_FULL);
    if (page && page >= headroom[0] && page <= headroom[HEADROOM_PAGES - 1]) {
        fault("an ordinary allocation has taken the headroom");
    }
}

static void stall_the_headroom(void)
{
    take_every_page();
    give(headroom[3]);
    stall_headroom_editor();
}

static void free_headroom_and_take_it_back(void)
{
    give(headroom[4]);
    take_with(2 * PAGE, 0, RMH_USE_HEADROOM | RMH_NO_WAIT, MUST_SUCCEED);
}

static const struct sched_case headroom_around_case = {
    .name = "headroom-around",
    .summary = "a free that goes around the editor of the headroom keeps its pages there",
    .config = HEAP_WITH_HEADROOM,
    .lengthy = true,
    .two_frozen = true,
    .setup = stall_the_headroom,
    .actors = {{attach_to_shard_1, free_headroom_and_take_it_back},
               {attach_to_shard_1, take_an_ordinary_page}},
    .paths = {"give_around"},
};
SCHED_CASE(headroom_around_case)

/* The headroom's next node is the last that shard 0 unlisted. */
static void return_the_node_in_transit(void)
{
    take_every_page();
    give(headroom[0]);
    give(headroom[2]);
    free_apart(0, 4);
    take_singly(4);
    free_apart(4, 1);
    stall_the_editor();
}

static void free_headroom(void)
{
    give(headroom[4]);
}

static const struct sched_case headroom_node_case = {
    .name = "headroom-node",
    .summary = "a search behind an editor meets a node that has become the headroom's",
    .config = HEAP_WITH_HEADROOM,
    .lengthy = true,
    .two_frozen = true,
    .setup = return_the_node_in_transit,
    .actors = {{attach_to_shard_1, free_headroom}, {attach_to_shard_1, take_an_ordinary_page}},
    .paths = {"take_around"},
};
SCHED_CASE(headroom_node_case)
