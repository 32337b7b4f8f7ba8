/* Cache handles that move between threads. */
#include "../scenario.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    SLOTS = 32
};

typedef struct fiber {
    atomic_bool is_running;
    rmh_cache_t *cache;
    held_t slots[SLOTS];
} fiber_t;

static size_t fiber_count(const round_t *round)
{
    return round->threads + 2;
}

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = KIB << random_below(random, 8);
    round->config.max_bytes = random_below(random, 2) ? 4 * MIB : 0;
    round->config.flags = random_below(random, 2) ? RMH_NO_MEMBARRIER : 0;
}

static void setup(worker_t *worker)
{
    worker->round->state = must_calloc(fiber_count(worker->round), sizeof(fiber_t));
}

/* Blocks are not tied to a handle, so some leave through the thread's own cache. */
static void replace(worker_t *worker, rmh_cache_t *cache, held_t *held)
{
    if (held->block.address && random_below(&worker->random, 8) != 0) {
        book_out(worker, held);
        expect_status("rmh_cache_free", rmh_cache_free(cache, held->block.address), RMH_OK);
    } else {
        checked_free(worker, held);
    }
    size_t size = random_size(worker);
    book_in(worker, rmh_cache_alloc(cache, size, 0, 0, &held->block), size, 0, 0, held);
}

static void resume(worker_t *worker, fiber_t *fiber)
{
    if (!fiber->cache) {
        expect_status("rmh_cache_create", rmh_cache_create(worker->round->heap, &fiber->cache),
                      RMH_OK);
    }
    for (unsigned turn = 0; turn < SLOTS; turn++) {
        replace(worker, fiber->cache, &fiber->slots[random_below(&worker->random, SLOTS)]);
    }
    if (random_below(&worker->random, 32) == 0) {
        rmh_cache_destroy(fiber->cache);
        fiber->cache = NULL;
    }
}

static void work(worker_t *worker)
{
    fiber_t *fibers = worker->round->state;
    while (keep_going(worker)) {
        fiber_t *fiber = &fibers[random_below(&worker->random, fiber_count(worker->round))];
        if (!atomic_exchange(&fiber->is_running, true)) {
            resume(worker, fiber);
            fiber->is_running = false;
        }
        if (worker->index == 0 && random_below(&worker->random, 32) == 0) {
            rmh_trim(worker->round->heap, 0);
        }
    }
}

/* The handles are left for the heap to empty and destroy. */
static void teardown(worker_t *worker)
{
    fiber_t *fibers = worker->round->state;
    for (size_t i = 0; i < fiber_count(worker->round); i++) {
        for (size_t slot = 0; slot < SLOTS; slot++) {
            checked_free(worker, &fibers[i].slots[slot]);
        }
    }
    free(fibers);
}

static const scenario_t SCENARIO = {
    .name = "fibers",
    .summary = "Cache handles that move between threads",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
