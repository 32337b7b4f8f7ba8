/* Resizing in place, while the pages after the block change hands. */
#include "case.h"

#define HALF (640 * KIB)
#define HEAP_OF_TWO_HALVES                                                                         \
    {                                                                                              \
        .initial_bytes = 2 * HALF, .max_bytes = 2 * HALF, .flags = RMH_NO_CACHE                    \
    }

static void *first;
static void *second;

static void hold_first_half(void)
{
    first = take(HALF, MUST_SUCCEED);
}

static void hold_both_halves(void)
{
    hold_first_half();
    second = take(HALF, MUST_SUCCEED);
}

static void hold_everything(void)
{
    first = take(2 * HALF, MUST_SUCCEED);
}

static void grow_if_room(void)
{
    rmh_block_t block;
    rmh_status_t status = rmh_resize(heap, first, 2 * HALF, &block);
    if (status == RMH_ERR_MUST_MOVE) {
        return;
    }
    if (status != RMH_OK || block.address != first || block.size != 2 * HALF) {
        fault("growing a block gives: %s", rmh_status_string(status));
    }
    forget_block(first);
    record_block(block);
}

static void shrink(void)
{
    rmh_block_t block;
    forget_block(first);
    if (rmh_resize(heap, first, HALF, &block) != RMH_OK || block.size != HALF) {
        fault("a block does not give back its tail");
    }
    record_block(block);
}

static void take_half_if_room(void)
{
    take_with(HALF, 0, RMH_NO_WAIT, MAY_BE_FULL);
}

static void free_second_half(void)
{
    give(second);
}

static const struct sched_case grow_claim = {
    .name = "resize-claim",
    .summary = "a block grows into pages that another thread is claiming",
    .config = HEAP_OF_TWO_HALVES,
    .setup = hold_first_half,
    .actors = {{attach, grow_if_room}, {attach, take_half_if_room}},
    .paths = {"claim_lost"},
};
SCHED_CASE(grow_claim)

static const struct sched_case grow_free = {
    .name = "resize-free",
    .summary = "a block grows into pages that its neighbour is giving back",
    .config = HEAP_OF_TWO_HALVES,
    .setup = hold_both_halves,
    .actors = {{attach, grow_if_room}, {attach, free_second_half}},
};
SCHED_CASE(grow_free)

static const struct sched_case shrink_claim = {
    .name = "resize-shrink",
    .summary = "another thread takes a block's tail the moment that it is given back",
    .config = HEAP_OF_TWO_HALVES,
    .setup = hold_everything,
    .actors = {{attach, shrink}, {attach, take_half_if_room}},
};
SCHED_CASE(shrink_claim)
