/* A take names no node at the new first page of its hole: its free finds that by `cut_from`. */
#include "homes.h"
#include "layout.h"

/* Takes cut the first hole. Freeing the block moves what is left of it to the other node. */
static void lay_out_a_block_between_holes(void)
{
    LAY_OUT(-4, 1, -6);
}

static void free_second(void)
{
    give_piece(1);
}

static void cycle_a_page(void)
{
    give(take_pages(1, MUST_SUCCEED));
}

static const struct sched_case block_case = {
    .name = "edge-block",
    .summary = "a block is taken and freed while the rest of its hole changes nodes",
    .config = UNCACHED_HEAP(11),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_holes,
    .actors = {{attach, cycle_a_page}, {attach_to_shard_1, free_second}},
    .paths = {"claim_lost", "late_join"},
};
SCHED_CASE(block_case)

static const struct sched_case blocks_case = {
    .name = "edge-blocks",
    .summary = "two blocks are cut from one hole, and freed in either order",
    .config = UNCACHED_HEAP(4),
    .lengthy = true,
    .two_frozen = true,
    .actors = {{attach, cycle_a_page}, {attach_to_shard_1, cycle_a_page}},
    .paths = {"late_join"},
};
SCHED_CASE(blocks_case)

static void cycle_a_slab(void)
{
    give(take_with(PAGE / 2, 0, RMH_NO_WAIT, MUST_SUCCEED));
}

static const struct sched_case slab_case = {
    .name = "edge-slab",
    .summary = "a slab is made and retired while the rest of its hole changes nodes",
    .config = UNCACHED_HEAP(11),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_between_holes,
    .actors = {{attach, cycle_a_slab}, {attach_to_shard_1, free_second}},
    .paths = {"slab_retired", "late_join"},
};
SCHED_CASE(slab_case)

static void resize_first(size_t pages)
{
    rmh_block_t block = {0};
    rmh_block_of(heap, piece_address(0), &block);
    forget_block(block.address);
    rmh_status_t status = rmh_resize(heap, block.address, pages * PAGE, &block);
    if (status != RMH_OK && status != RMH_ERR_MUST_MOVE) {
        fault("resizing a block gives: %s", rmh_status_string(status));
    }
    rmh_block_of(heap, piece_address(0), &block);
    record_block(block);
}

static void lay_out_a_block_before_those(void)
{
    LAY_OUT(1, -4, 1, -6);
}

static void grow_and_shrink(void)
{
    resize_first(3);
    resize_first(2);
}

static void free_third(void)
{
    give_piece(2);
}

static const struct sched_case resize_case = {
    .name = "edge-resize",
    .summary = "a block grows and shrinks while the hole after it changes nodes",
    .config = UNCACHED_HEAP(12),
    .lengthy = true,
    .two_frozen = true,
    .setup = lay_out_a_block_before_those,
    .actors = {{attach, grow_and_shrink}, {attach_to_shard_1, free_third}},
    .paths = {"claim_lost", "late_join"},
};
SCHED_CASE(resize_case)
