/* Churn, and the workloads in which each thread does nothing else. */
#include "churn.h"

#include <stdlib.h>

static size_t peak_bytes(const script_t *script)
{
    uint32_t *sizes = script_sizes_at(script, 0);
    size_t live = 0;
    for (uint32_t slot = 0; slot < script->slots; slot++) {
        live += rounded_size(sizes[slot]);
    }
    free(sizes);
    size_t peak = live;
    for (size_t i = 0; i < SCRIPT_STEPS; i++) {
        live += rounded_size(script->steps[i].size) - rounded_size(script->steps[i].old_size);
        peak = live > peak ? live : peak;
    }
    return peak;
}

churn_t *churn_create(const worker_t *worker, uint64_t seed)
{
    const shape_t shape = worker->workload->shape;
    churn_t *churn = zeroed(sizeof *churn + shape.slots * sizeof(void *));
    script_draw(&churn->script, shape, seed);
    worker_count_requested(worker, peak_bytes(&churn->script));
    return churn;
}

void churn_fill(churn_t *churn, allocator_t allocator)
{
    uint32_t *sizes = script_sizes_at(&churn->script, 0);
    for (uint32_t slot = 0; slot < churn->script.slots; slot++) {
        churn->blocks[slot] = take_block(allocator, sizes[slot]);
    }
    free(sizes);
}

static void replace(allocator_t allocator, void **blocks, const step_t *step, const step_t *end)
{
    for (; step < end; step++) {
        void **slot = &blocks[step->slot];
        give_block(allocator, *slot, step->old_size);
        *slot = take_block(allocator, step->size);
    }
}

void churn_run(churn_t *churn, allocator_t allocator, uint64_t operations)
{
    while (operations > 0) {
        size_t left = SCRIPT_STEPS - churn->position;
        size_t count = operations < left ? operations : left;
        const step_t *first = &churn->script.steps[churn->position];
        replace(allocator, churn->blocks, first, first + count);
        churn->position = (churn->position + count) % SCRIPT_STEPS;
        operations -= count;
    }
}

void churn_destroy(churn_t *churn, allocator_t allocator)
{
    uint32_t *sizes = script_sizes_at(&churn->script, churn->position);
    for (uint32_t slot = 0; slot < churn->script.slots; slot++) {
        give_block(allocator, churn->blocks[slot], sizes[slot]);
    }
    free(sizes);
    free(churn);
}

static void *prepare(const worker_t *worker)
{
    churn_t *churn = churn_create(worker, worker->seed);
    churn_fill(churn, allocator_of(worker));
    return churn;
}

static void run(const worker_t *worker, uint64_t operations)
{
    churn_run(worker->state, allocator_of(worker), operations);
}

static void finish(const worker_t *worker)
{
    churn_destroy(worker->state, allocator_of(worker));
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
