/*
 * Interleaved: one parent deals out neighbouring blocks, and then each thread churns its own.
 *
 * An allocator that lets a thread keep reusing them shares cache lines between threads, in the
 * blocks or in their metadata.
 */
#include "churn.h"

enum {
    SLOTS = 256,
    BLOCK_BYTES = 32
};

static churn_t *hands[MAX_THREADS];

static void *deal(const worker_t *worker)
{
    if (worker->index != 0) {
        return NULL;
    }
    for (unsigned i = 0; i < worker->threads; i++) {
        hands[i] = churn_create(worker, worker->seed + i);
    }
    for (size_t slot = 0; slot < SLOTS; slot++) {
        for (unsigned i = 0; i < worker->threads; i++) {
            hands[i]->blocks[slot] = take_block(allocator_of(worker), BLOCK_BYTES);
        }
    }
    return NULL;
}

static void run(const worker_t *worker, uint64_t operations)
{
    churn_run(hands[worker->index], allocator_of(worker), operations);
}

static void finish(const worker_t *worker)
{
    churn_destroy(hands[worker->index], allocator_of(worker));
}

static const workload_t interleaved = {
    .name = "interleaved",
    .summary = "churn 256 blocks of 32 B that start out next to other threads' blocks",
    .shares_blocks = true,
    .shape = {.slots = SLOTS, .least = BLOCK_BYTES, .most = BLOCK_BYTES},
    .warm_up = 2 * SCRIPT_STEPS,
    .prepare = deal,
    .run = run,
    .finish = finish,
};
WORKLOAD(interleaved)
