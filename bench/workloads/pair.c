/* The shortest path through an allocator: one block, allocated and freed at once. */
#include "workload.h"

enum {
    BLOCK_BYTES = 64
};

/*
 * One block stays live, so the timed one is not the first of a page. jemalloc
 * sends page-aligned blocks down a slow path that most frees never see.
 */
static void *prepare(const worker_t *worker)
{
    worker_count_requested(worker, 2 * BLOCK_BYTES);
    return take_block(allocator_of(worker), BLOCK_BYTES);
}

static void finish(const worker_t *worker)
{
    give_block(allocator_of(worker), worker->state, BLOCK_BYTES);
}

static void run(const worker_t *worker, uint64_t operations)
{
    const allocator_t allocator = allocator_of(worker);
    for (; operations > 0; operations--) {
        give_block(allocator, take_block(allocator, BLOCK_BYTES), BLOCK_BYTES);
    }
}

static const workload_t pair = {
    .name = "pair",
    .summary = "allocate and free one 64 B block",
    .shape = {.slots = 2, .least = BLOCK_BYTES, .most = BLOCK_BYTES},
    .warm_up = 8 * SCRIPT_STEPS,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(pair)
