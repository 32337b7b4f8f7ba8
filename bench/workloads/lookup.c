/*
 * Lookup: replace a random live block, and find the new one's key from a pointer inside it.
 *
 * The live blocks fill the pools, so lookups land in all of them. No block is
 * touched, because those cache misses would hide the lookup.
 */
#include "workload.h"

#include <stdlib.h>

enum {
    BLOCK_BYTES = 16 * KIB,
    POOL_BYTES = 2 * MIB,
    LIVE_BYTES = 100 * POOL_BYTES,
    ONE_POOL_BYTES = 512 * MIB
};

typedef struct lookup {
    script_t script; /* a step's size is the offset to look up */
    size_t position;
    void *blocks[];
} lookup_t;

static void describe_blocks(source_settings_t *memory)
{
    memory->expected_bytes = LIVE_BYTES;
    memory->least_size = BLOCK_BYTES;
    memory->most_size = BLOCK_BYTES;
}

static void configure_one(source_settings_t *memory, unsigned threads)
{
    (void)threads;
    describe_blocks(memory);
    memory->fixed_bytes = ONE_POOL_BYTES;
}

static void configure_hundred(source_settings_t *memory, unsigned threads)
{
    (void)threads;
    describe_blocks(memory);
    memory->pool_bytes = POOL_BYTES;
}

static void *prepare(const worker_t *worker)
{
    const shape_t shape = {
        .slots = LIVE_BYTES / BLOCK_BYTES / worker->threads, .least = 1, .most = BLOCK_BYTES - 1};
    lookup_t *lookup = zeroed(sizeof *lookup + shape.slots * sizeof(void *));
    script_draw(&lookup->script, shape, worker->seed);
    for (uint32_t slot = 0; slot < shape.slots; slot++) {
        lookup->blocks[slot] = take_untouched(allocator_of(worker), BLOCK_BYTES);
    }
    return lookup;
}

static void run(const worker_t *worker, uint64_t operations)
{
    lookup_t *lookup = worker->state;
    const allocator_t allocator = allocator_of(worker);
    const rmh_region_t *(*region_of)(void *, const void *) = worker->contender->region_of;
    const size_t end = lookup->position + operations;
    for (size_t i = lookup->position; i < end; i++) {
        const step_t *step = &lookup->script.steps[i % SCRIPT_STEPS];
        void **slot = &lookup->blocks[step->slot];
        give_block(allocator, *slot, BLOCK_BYTES);
        *slot = take_untouched(allocator, BLOCK_BYTES);
        const char *inside = (char *)*slot + step->size;
        const rmh_region_t *region = region_of(allocator.local, inside);
        if (region == NULL || (uintptr_t)inside - (uintptr_t)region->base >= region->length) {
            fail("the contender did not find the region of a live block");
        }
    }
    lookup->position = end;
}

static void finish(const worker_t *worker)
{
    lookup_t *lookup = worker->state;
    for (uint32_t slot = 0; slot < lookup->script.slots; slot++) {
        give_block(allocator_of(worker), lookup->blocks[slot], BLOCK_BYTES);
    }
    free(lookup);
}

static const workload_t lookup_one = {
    .name = "lookup-1",
    .summary = "replace a random one of 12,800 untouched blocks of 16 KiB and find its key from "
               "an interior pointer, in one pool",
    .needs = CONTENDER_REGISTERED,
    .warm_up = SCRIPT_STEPS,
    .configure = configure_one,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(lookup_one)

static const workload_t lookup_hundred = {
    .name = "lookup-100",
    .summary = "replace a random one of 12,800 untouched blocks of 16 KiB and find its key from "
               "an interior pointer, in 100 pools of 2 MiB",
    .needs = CONTENDER_REGISTERED,
    .warm_up = SCRIPT_STEPS,
    .configure = configure_hundred,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(lookup_hundred)
