/* Churn, and the workloads in which each thread does nothing else. */
#include "churn.h"

#include <stdlib.h>

static size_t peak_bytes(const script_t *script)
{
    uint32_t *sizes = script_sizes_at(script, 0);
    size_t live = 0;
    for (uint32_t slot = 0; slot < script->slots; slot++) {
        live += sizes[slot];
    }
    free(sizes);
    size_t peak = live;
    for (size_t i = 0; i < SCRIPT_STEPS; i++) {
        live += (size_t)script->steps[i].size - script->steps[i].old_size;
        peak = live > peak ? live : peak;
    }
    return peak;
}

churn_t *churn_create(const worker_t *worker, uint64_t seed)
{
    const shape_t shape = worker->workload->shape;
    churn_t *churn = zeroed(sizeof *churn + shape.slots * sizeof(void *));
    churn->touches = !worker->workload->is_server;
    script_draw(&churn->script, shape, seed);
    worker_count_requested(worker, peak_bytes(&churn->script));
    return churn;
}

void churn_fill(churn_t *churn, allocator_t allocator)
{
    uint32_t *sizes = script_sizes_at(&churn->script, 0);
    for (uint32_t slot = 0; slot < churn->script.slots; slot++) {
        churn->blocks[slot] =
            (churn->touches ? take_block : take_untouched)(allocator, sizes[slot]);
    }
    free(sizes);
}

/* Inlined, so that the timed loop does not test `touches`. */
__attribute__((always_inline)) static inline void
replace(allocator_t allocator, void **blocks, const step_t *step, const step_t *end, bool touches)
{
    for (; step < end; step++) {
        void **slot = &blocks[step->slot];
        give_block(allocator, *slot, step->old_size);
        *slot = touches ? take_block(allocator, step->size) : take_untouched(allocator, step->size);
    }
}

void churn_run(churn_t *churn, allocator_t allocator, uint64_t operations)
{
    while (operations > 0) {
        size_t left = SCRIPT_STEPS - churn->position;
        size_t count = operations < left ? operations : left;
        const step_t *first = &churn->script.steps[churn->position];
        if (churn->touches) {
            replace(allocator, churn->blocks, first, first + count, true);
        } else {
            replace(allocator, churn->blocks, first, first + count, false);
        }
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

void *churn_prepare(const worker_t *worker)
{
    churn_t *churn = churn_create(worker, worker->seed);
    churn_fill(churn, allocator_of(worker));
    return churn;
}

static void prefault(churn_t *churn, allocator_t allocator, uint64_t operations)
{
    for (; operations > 0; operations--) {
        const step_t *step = &churn->script.steps[churn->position];
        churn_run(churn, allocator, 1);
        touch_every_page(churn->blocks[step->slot], step->size);
    }
}

void churn_round(const worker_t *worker, uint64_t operations)
{
    (worker->prefaulting ? prefault : churn_run)(worker->state, allocator_of(worker), operations);
}

void churn_finish(const worker_t *worker)
{
    churn_destroy(worker->state, allocator_of(worker));
}

static const workload_t small = {
    .name = "small",
    .summary = "replace a random one of 4,096 live blocks of 16 B to 1 KiB",
    .shape = {.slots = 4096, .least = 16, .most = KIB},
    .warm_up = 4 * SCRIPT_STEPS,
    .prepare = churn_prepare,
    .run = churn_round,
    .finish = churn_finish,
};
WORKLOAD(small)

static const workload_t medium = {
    .name = "medium",
    .summary = "replace a random one of 1,024 live blocks of 1 to 64 KiB",
    .shape = {.slots = 1024, .least = KIB, .most = 64 * KIB},
    .warm_up = SCRIPT_STEPS,
    .prefault = SCRIPT_STEPS / 2,
    .prepare = churn_prepare,
    .run = churn_round,
    .finish = churn_finish,
};
WORKLOAD(medium)

static const workload_t large = {
    .name = "large",
    .summary = "replace a random one of 128 live blocks of 64 KiB to 4 MiB",
    .shape = {.slots = 128, .least = 64 * KIB, .most = 4 * MIB},
    .warm_up = SCRIPT_STEPS,
    .prefault = SCRIPT_STEPS / 16,
    .prepare = churn_prepare,
    .run = churn_round,
    .finish = churn_finish,
};
WORKLOAD(large)

static const workload_t values = {
    .name = "values",
    .summary = "server: replace a random one of 200 live blocks of 1 to 64 MiB, log-uniform",
    .is_server = true,
    .shape = {.slots = 200, .least = MIB, .most = 64 * MIB, .log_uniform = true},
    .warm_up = SCRIPT_STEPS / 8,
    .prepare = churn_prepare,
    .run = churn_round,
    .finish = churn_finish,
};
WORKLOAD(values)

static const workload_t huge = {
    .name = "huge",
    .summary = "server: replace a random one of 64 live blocks of 16 MiB to 1 GiB, log-uniform",
    .is_server = true,
    .shape = {.slots = 64, .least = 16 * MIB, .most = 1024 * MIB, .log_uniform = true},
    .warm_up = SCRIPT_STEPS / 8,
    .prepare = churn_prepare,
    .run = churn_round,
    .finish = churn_finish,
};
WORKLOAD(huge)
