/* Trays: a batch that passes from one cache to another is not lost to a drain at the cap. */
#include "case.h"

#define BLOCK (2 * PAGE)

enum {
    BATCH = 8
};

/* The least budget that has trays. */
#define HEAP_WITH_TRAYS                                                                            \
    {                                                                                              \
        .initial_bytes = (BATCH + 1) * BLOCK, .max_bytes = (BATCH + 1) * BLOCK,                    \
        .cache_bytes = 16 * MIB                                                                    \
    }

static void *blocks[BATCH + 1];

/* Also deepens this thread's bin until it can take a whole batch. */
static void take_everything(void)
{
    for (size_t i = 0; i <= BATCH; i++) {
        blocks[i] = take(BLOCK, MUST_SUCCEED);
    }
}

static void fill_the_bin(void)
{
    for (size_t i = 0; i < BATCH; i++) {
        give(blocks[i]);
    }
}

static void overflow_the_bin(void)
{
    give(blocks[BATCH]);
}

static void take_the_batch_as_one(void)
{
    take_with(BATCH * BLOCK, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static const struct sched_case put = {
    .name = "tray-put",
    .summary = "a batch goes to a tray while another thread drains the caches for its pages",
    .config = HEAP_WITH_TRAYS,
    .lengthy = true,
    .actors = {{take_everything, take_the_batch_as_one}, {fill_the_bin, overflow_the_bin}},
    .paths = {"batch_handed", "cache_drained", "cache_busy"},
};
SCHED_CASE(put)

static void fill_a_tray(void)
{
    fill_the_bin();
    overflow_the_bin();
}

static void refill(void)
{
    take_with(BLOCK, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

/* Wherever the other thread's block lies, this many pages are left on one side of it. */
static void take_half_the_batch_as_one(void)
{
    take_with(BATCH / 2 * BLOCK, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static const struct sched_case taken = {
    .name = "tray-take",
    .summary = "a refill and a drain at the cap both want one tray",
    .config = HEAP_WITH_TRAYS,
    .lengthy = true,
    .actors = {{take_everything, refill}, {fill_a_tray, take_half_the_batch_as_one}},
    .paths = {"batch_handed", "cache_drained", "cache_busy"},
};
SCHED_CASE(taken)
