#include "alloc/heap/step.h"

/*
 * The heap doubles while it is small, then adds STEP_BYTES at a time, then a share of itself.
 * Pools are pinned, so the share is the smallest that reaches 64 GiB in under 96 registrations.
 */
#define STEP_BYTES (32 * MIB)
#define STEP_SHARE 14

/* A heap may take this many steps of down to a quarter the size: at most 24 more pools. */
#define SHORT_STEPS_MAX 32
#define SHORT_STEP_SHARE 4

#define LARGE_BLOCK_BYTES (256 * KIB)

static size_t full_step(const rmh_heap_t *heap)
{
    size_t registered = atom_load(&heap->growth.registered_bytes, RELAXED);
    return max_size(min_size(registered, STEP_BYTES), registered / STEP_SHARE);
}

static size_t fit_to_blocks(const rmh_heap_t *heap, size_t step, size_t block_bytes)
{
    step = max_size(step, CHUNK_BYTES);
    if (block_bytes <= LARGE_BLOCK_BYTES) {
        return round_up(step, CHUNK_BYTES);
    }
    /* A whole number of blocks, and under a cap no tail that the cap would have to pay for. */
    step = round_up(step, block_bytes);
    return heap->settings.max_bytes < ADDRESS_LIMIT / 2 ? step : round_up(step, CHUNK_BYTES);
}

size_t step_size(const rmh_heap_t *heap, size_t block_bytes)
{
    return fit_to_blocks(heap, full_step(heap), block_bytes);
}

/*
 * Sizes are rising if a request is the largest yet, and a third of the heap is free but no use to
 * it. A pool that just fits would be as useless next time, so the new one holds all that is in use
 * and the request twice, up to four such blocks. Pools then grow geometrically, and their sum stays
 * within 4 times the peak.
 */
static size_t step_for_rising_sizes(rmh_heap_t *heap, size_t block_bytes)
{
    if (block_bytes <= atom_load(&heap->growth.largest_request, RELAXED)) {
        return 0;
    }
    atom_raise(&heap->growth.largest_request, block_bytes);
    size_t registered = atom_load(&heap->growth.registered_bytes, RELAXED);
    size_t unused = min_size(registered, store_free_bytes(&heap->store, SIZE_MAX));
    size_t demand = registered - unused + block_bytes;
    return 2 * unused >= demand ? min_size(demand + block_bytes, 4 * block_bytes) : 0;
}

size_t step_on_demand(rmh_heap_t *heap, size_t block_bytes)
{
    uint64_t returns = cache_set_events(&heap->caches, EVENT_SPILL) +
                       cache_set_events(&heap->caches, EVENT_UNCACHED_FREE);
    bool creeping = atom_swap(&heap->growth.returns_seen, returns) != returns;
    size_t step = full_step(heap);
    if (creeping && step > STEP_BYTES && heap->settings.max_pools == 0 &&
        atom_add(&heap->growth.short_steps, 1) < SHORT_STEPS_MAX) {
        step = max_size(step / SHORT_STEP_SHARE, STEP_BYTES);
    }
    return fit_to_blocks(heap, max_size(step, step_for_rising_sizes(heap, block_bytes)),
                         block_bytes);
}
