/* Pools that leave service, or come back, under other threads' calls. */
#include "alloc/pools/service.h"
#include "alloc/core/slow.h"
#include "case.h"

static void *held;
static void *kept; /* so that the pool stays */
static size_t size;
static bool is_out; /* the pool has left service, and is settled */

static struct pool *the_pool(void)
{
    return map_pool_of_held(&heap->store.map, (uintptr_t)kept);
}

static void hold_two(size_t bytes)
{
    is_out = false;
    size = bytes;
    kept = take(size, MUST_SUCCEED);
    held = take(size, MUST_SUCCEED);
}

static void hold_two_pages(void)
{
    hold_two(PAGE);
}

static void hold_a_slab(void)
{
    hold_two(2 * KIB);
}

static void free_held(void)
{
    if (held) {
        give(held);
    }
}

static void drain(void)
{
    if (rmh_drain_pool(heap, the_pool()->region.id) != RMH_ERR_BUSY) {
        fault("a pool that has a live block is not busy");
    }
    is_out = !atom_load(&the_pool()->unsettled, SEQ_CST);
}

static void *take_if_serving(void)
{
    bool was_out = is_out;
    rmh_block_t block;
    if (rmh_alloc_block(heap, size, 0, RMH_NO_WAIT, &block) != RMH_OK) {
        return NULL;
    }
    if (was_out && block.region == &the_pool()->region) {
        fault("a draining pool has handed out a block");
    }
    record_block(block);
    return block.address;
}

static void try_to_take(void)
{
    take_if_serving();
}

static const struct sched_case drain_hole = {
    .name = "drain-hole",
    .summary = "a free publishes its hole after the sweep, and another thread searches",
    .config = UNCACHED_HEAP(2),
    .setup = hold_two_pages,
    .lengthy = true,
    .actors = {{attach, free_held}, {attach, drain, true}, {attach, try_to_take}},
};
SCHED_CASE(drain_hole)

/* The second block is of the other pool, and gives the bin room for the first. */
static void free_into_the_cache(void)
{
    take_if_serving();
    free_held();
    take_if_serving();
}

static void cycle_through_the_cache(void)
{
    held = take_if_serving();
    free_into_the_cache();
}

#define TWO_POOLS                                                                                  \
    {                                                                                              \
        .initial_bytes = 2 * PAGE, .max_bytes = 2 * PAGE, .max_pool_bytes = PAGE,                  \
        .cache_bytes = PAGE                                                                        \
    }

static const struct sched_case drain_push = {
    .name = "drain-push",
    .summary = "a thread opens its cache, and frees a block of a pool that is being settled",
    .config = TWO_POOLS,
    .setup = hold_a_slab,
    .lengthy = true,
    .actors = {{attach, free_into_the_cache}, {attach, drain, true}},
};
SCHED_CASE(drain_push)

static const struct sched_case drain_cached = {
    .name = "drain-cached",
    .summary = "a thread frees and takes a block through its cache while the pool is settled",
    .config = TWO_POOLS,
    .setup = hold_a_slab,
    .lengthy = true,
    .actors = {{free_held, cycle_through_the_cache}, {attach, drain, true}},
    .paths = {"cache_drained"},
};
SCHED_CASE(drain_cached)

static void change(enum service from, enum service to)
{
    struct slow slow;
    slow_begin(&slow, heap, NULL);
    sync_read_begin();
    pool_set_service(&heap->pools, the_pool(), from, to, &slow.op);
    sync_read_end();
    slow_end(&slow, RMH_OK);
}

static void rest(void)
{
    change(POOL_SERVING, POOL_RESTING);
}

static void wake(void)
{
    change(POOL_RESTING, POOL_SERVING);
}

static void hold_two_pages_and_rest(void)
{
    hold_two_pages();
    rest();
}

static void wake_and_take(void)
{
    wake();
    take(size, MUST_SUCCEED);
}

static const struct sched_case return_hole = {
    .name = "service-hole",
    .summary = "a pool comes back into service while a free is parking its hole",
    .config = UNCACHED_HEAP(2),
    .setup = hold_two_pages_and_rest,
    .actors = {{attach, free_held}, {attach, wake}},
    .verify = wake_and_take,
};
SCHED_CASE(return_hole)

static void wake_and_take_the_hole(void)
{
    wake();
    take_with(size, 0, RMH_NO_WAIT, MAY_BE_AGAIN);
}

static const struct sched_case return_neighbour = {
    .name = "service-neighbour",
    .summary = "a pool comes back into service while a parking free has its only hole in hand",
    .config = UNCACHED_HEAP(3),
    .setup = hold_two_pages_and_rest,
    .actors = {{attach, free_held}, {attach, wake_and_take_the_hole}},
};
SCHED_CASE(return_neighbour)

static void hold_half_a_slab(void)
{
    hold_a_slab();
    free_held();
}

static const struct sched_case return_slab = {
    .name = "service-slab",
    .summary = "a pool comes back into service while its slab is being parked",
    .config = UNCACHED_HEAP(1),
    .setup = hold_half_a_slab,
    .actors = {{attach, rest, true}, {attach, wake}},
    .verify = wake_and_take,
};
SCHED_CASE(return_slab)
