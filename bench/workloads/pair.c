/* The shortest path through an allocator: one block, allocated and freed at once. */
#include "workload.h"

enum {
    BLOCK_BYTES = 64
};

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
    .warm_up = 8 * SCRIPT_STEPS,
    .run = run,
};
WORKLOAD(pair)
