/* One thread drains pool after pool, while all of them allocate and free. */
#include "../shelf.h"

#include <inttypes.h>
#include <stdatomic.h>

static _Atomic uint64_t draining; /* the id of the last pool that rmh_drain_pool has taken */

static void configure(round_t *round, uint64_t *random)
{
    round->takes_events = true;
    round->max_size = KIB << random_below(random, 8);
    round->config.max_pool_bytes = 512 * KIB << random_below(random, 3);
    round->config.cache_bytes = 8 * KIB << random_below(random, 10);
    atomic_store(&draining, 0);
}

static int check_visit(void *id, const rmh_block_t *block)
{
    if (block->region->id != *(uint64_t *)id) {
        fault("the walk of pool %" PRIu64 " visits another pool's block", *(uint64_t *)id);
    }
    return 0;
}

static void drain_next(rmh_heap_t *heap)
{
    uint64_t id = atomic_load(&draining);
    if (id != 0 && rmh_drain_pool(heap, id) != RMH_OK) {
        expect_status("rmh_walk_pool", rmh_walk_pool(heap, id, check_visit, &id), RMH_OK);
        return;
    }
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    if (rmh_heap_pool_stats(heap, id, &pool) == RMH_OK &&
        rmh_drain_pool(heap, pool.id) == RMH_ERR_BUSY) {
        atomic_store(&draining, pool.id);
    }
}

/* A thread that stands still in a cached call can keep one block in use, but no more than that. */
static void probe(worker_t *worker)
{
    uint64_t id = atomic_load(&draining);
    held_t held[2];
    unsigned inside = 0;
    for (size_t i = 0; i < 2; i++) {
        inside += checked_alloc(worker, random_size(worker), 0, 0, &held[i]) == RMH_OK &&
                  held[i].block.region->id == id;
    }
    if (inside == 2) {
        fault("pool %" PRIu64 " hands out blocks while it drains", id);
    }
    checked_free(worker, &held[0]);
    checked_free(worker, &held[1]);
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shelf_churn(worker, shelf_of(worker), 64);
        probe(worker);
        if (worker->index == 0) {
            drain_next(worker->round->heap);
        }
    }
}

static void teardown(worker_t *worker)
{
    shelves_teardown(worker);
    uint64_t id = atomic_load(&draining);
    if (id != 0) {
        expect_status("rmh_drain_pool", rmh_drain_pool(worker->round->heap, id), RMH_OK);
    }
}

static const scenario_t SCENARIO = {
    .name = "draining",
    .summary = "Pools are drained and walked while others allocate and free",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
