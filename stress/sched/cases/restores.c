/* Allocating at an address, while the hole around it changes. */
#include "case.h"

static char *base;

static void find_base(void)
{
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    if (rmh_heap_pool_stats(heap, 0, &pool) != RMH_OK) {
        fault("the heap has no pool");
    }
    base = pool.base;
}

static void restore(size_t page, bool may_be_busy)
{
    rmh_block_t block;
    rmh_status_t status = rmh_alloc_at(heap, base + page * PAGE, PAGE, &block);
    if (status == RMH_OK) {
        record_block(block);
    } else if (status != RMH_ERR_AGAIN && !(status == RMH_ERR_BUSY && may_be_busy)) {
        fault("restoring a free page gives: %s", rmh_status_string(status));
    }
}

static void restore_second(void)
{
    restore(1, false);
}

static void restore_fourth(void)
{
    restore(3, false);
}

static void restore_second_if_free(void)
{
    restore(1, true);
}

static void take_two_if_room(void)
{
    take_with(2 * PAGE, 0, RMH_NO_WAIT, MAY_BE_FULL);
}

static void hold_third(void)
{
    find_base();
    restore(2, false);
}

static void free_third(void)
{
    give(base + 2 * PAGE);
}

static const struct sched_case restore_pair = {
    .name = "restore-pair",
    .summary = "two threads restore different pages of one hole",
    .config = UNCACHED_HEAP(5),
    .setup = find_base,
    .actors = {{attach, restore_second}, {attach, restore_fourth}},
    .paths = {"claim_lost"},
};
SCHED_CASE(restore_pair)

static const struct sched_case restore_claim = {
    .name = "restore-claim",
    .summary = "a thread restores a page that another is claiming",
    .config = UNCACHED_HEAP(4),
    .setup = find_base,
    .actors = {{attach, restore_second_if_free}, {attach, take_two_if_room}},
    .paths = {"claim_lost"},
};
SCHED_CASE(restore_claim)

static const struct sched_case restore_join = {
    .name = "restore-join",
    .summary = "a thread restores a page of a hole that a free is joining",
    .config = UNCACHED_HEAP(6),
    .setup = hold_third,
    .actors = {{attach, restore_second}, {attach, free_third}},
};
SCHED_CASE(restore_join)
