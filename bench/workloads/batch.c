/* Batch: allocate many blocks and then free them all, which overflows a small cache both ways. */
#include "workload.h"

#include <stdlib.h>

enum {
    BLOCKS = 20000,
    BLOCK_BYTES = 256
};

static void *prepare(const worker_t *worker)
{
    worker_count_requested(worker, BLOCKS * BLOCK_BYTES);
    return zeroed(BLOCKS * sizeof(void *));
}

static void run(const worker_t *worker, uint64_t operations)
{
    const allocator_t allocator = allocator_of(worker);
    void **blocks = worker->state;
    while (operations > 0) {
        size_t count = operations < BLOCKS ? operations : BLOCKS;
        for (size_t i = 0; i < count; i++) {
            blocks[i] = take_block(allocator, BLOCK_BYTES);
        }
        for (size_t i = 0; i < count; i++) {
            give_block(allocator, blocks[i], BLOCK_BYTES);
        }
        operations -= count;
    }
}

static void finish(const worker_t *worker)
{
    free(worker->state);
}

static const workload_t batch = {
    .name = "batch",
    .summary = "allocate 20,000 blocks of 256 B, then free them all",
    .shape = {.slots = BLOCKS, .least = BLOCK_BYTES, .most = BLOCK_BYTES},
    .warm_up = BLOCKS,
    .cycle = BLOCKS,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(batch)
