/* Churn: each thread keeps its own live blocks, and replaces a random one per operation. */
#include "workload.h"

#include <stdlib.h>

typedef struct churn {
    script_t script;
    size_t position;
    void *blocks[];
} churn_t;

static void *prepare(const worker_t *worker)
{
    const shape_t shape = worker->workload->shape;
    churn_t *churn = zeroed(sizeof *churn + shape.slots * sizeof(void *));
    script_draw(&churn->script, shape, worker->seed);
    uint32_t *sizes = script_sizes_at(&churn->script, 0);
    for (uint32_t slot = 0; slot < shape.slots; slot++) {
        churn->blocks[slot] = take_block(allocator_of(worker), sizes[slot]);
    }
    free(sizes);
    return churn;
}

static void replace(allocator_t allocator, void **blocks, const step_t *step, const step_t *end)
{
    for (; step < end; step++) {
        void **slot = &blocks[step->slot];
        give_block(allocator, *slot, step->old_size);
        *slot = take_block(allocator, step->size);
    }
}

static void run(const worker_t *worker, uint64_t operations)
{
    churn_t *churn = worker->state;
    while (operations > 0) {
        size_t left = SCRIPT_STEPS - churn->position;
        size_t count = operations < left ? operations : left;
        const step_t *first = &churn->script.steps[churn->position];
        replace(allocator_of(worker), churn->blocks, first, first + count);
        churn->position = (churn->position + count) % SCRIPT_STEPS;
        operations -= count;
    }
}

static void finish(const worker_t *worker)
{
    churn_t *churn = worker->state;
    uint32_t *sizes = script_sizes_at(&churn->script, churn->position);
    for (uint32_t slot = 0; slot < churn->script.slots; slot++) {
        give_block(allocator_of(worker), churn->blocks[slot], sizes[slot]);
    }
    free(sizes);
    free(churn);
}

static const workload_t small = {
    .name = "small",
    .summary = "replace a random one of 4,096 live blocks of 16 B to 1 KiB",
    .shape = {.slots = 4096, .least = 16, .most = KIB},
    .warm_up = 4 * SCRIPT_STEPS,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(small)

static const workload_t medium = {
    .name = "medium",
    .summary = "replace a random one of 1,024 live blocks of 1 to 64 KiB",
    .shape = {.slots = 1024, .least = KIB, .most = 64 * KIB},
    .warm_up = SCRIPT_STEPS,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(medium)

static const workload_t large = {
    .name = "large",
    .summary = "replace a random one of 128 live blocks of 64 KiB to 4 MiB",
    .shape = {.slots = 128, .least = 64 * KIB, .most = 4 * MIB},
    .warm_up = SCRIPT_STEPS,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(large)
