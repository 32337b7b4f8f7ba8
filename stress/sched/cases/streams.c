/* Streams: the run of pages in a cache is not lost to a drain at the cap. */
#include "alloc/cache/stream.h"
#include "case.h"

/* The least that has no class under the default cache_bytes. */
#define BLOCK (17 * PAGE)

enum {
    STREAK = 8 * sizeof((struct stream){0}.history),
    BLOCKS = STREAK + 2
};

/* The cap is on pools, because one on bytes would shrink the default budget below a stream's. */
#define HEAP_WITH_STREAMS                                                                          \
    {                                                                                              \
        .initial_bytes = BLOCKS * BLOCK, .max_pool_bytes = BLOCKS * BLOCK, .max_pools = 1          \
    }

static void *blocks[BLOCKS];

static void take_blocks(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        blocks[i] = take(BLOCK, MUST_SUCCEED);
    }
}

static void take_all_but_one_of_a_streak(void)
{
    give(take(BLOCK, MUST_SUCCEED)); /* The streak starts after a free. */
    take_blocks(STREAK - 1);
}

static void take_one(void)
{
    take_with(BLOCK, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static void take_two(void)
{
    take_one();
    take_one();
}

static const struct sched_case taking = {
    .name = "stream-take",
    .summary = "a stream takes the last hole while another thread needs a block of it",
    .config = HEAP_WITH_STREAMS,
    .lengthy = true,
    .actors = {{take_all_but_one_of_a_streak, take_two}, {attach, take_one}},
    .paths = {"refill", "spill", "cache_busy"},
};
SCHED_CASE(taking)

static void take_everything(void)
{
    take_blocks(BLOCKS);
    rmh_cache_flush(heap);
}

/* The last of these stays in the stream. */
static void free_a_streak(void)
{
    for (size_t i = 0; i < STREAK; i++) {
        give(blocks[i]);
    }
}

static void free_the_next(void)
{
    give(blocks[STREAK]);
}

static void take_the_streak_as_one(void)
{
    take_with(STREAK * BLOCK, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static const struct sched_case giving = {
    .name = "stream-give",
    .summary = "a free lengthens a stream while another thread drains the caches for its pages",
    .config = HEAP_WITH_STREAMS,
    .lengthy = true,
    .setup = take_everything,
    .actors = {{free_a_streak, free_the_next}, {attach, take_the_streak_as_one}},
    .paths = {"cache_drained", "cache_busy", "cache_bypassed"},
};
SCHED_CASE(giving)

static void take_one_and_flush(void)
{
    take_one();
    rmh_cache_flush(heap);
}

static void cycle_one(void)
{
    give(take_with(BLOCK, 0, RMH_NO_WAIT, MAY_BE_AGAIN));
}

static const struct sched_case stream_case = {
    .name = "edge-stream",
    .summary = "a stream's unused pages rejoin the hole that they were cut from, which is in use",
    .config = {.initial_bytes = 8 * BLOCKS * BLOCK,
               .max_pool_bytes = 8 * BLOCKS * BLOCK,
               .max_pools = 1},
    .lengthy = true,
    .two_frozen = true,
    .actors = {{take_all_but_one_of_a_streak, take_one_and_flush}, {attach, cycle_one}},
    .paths = {"refill", "spill"},
};
SCHED_CASE(stream_case)
