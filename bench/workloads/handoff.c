/*
 * Handoff: an even thread allocates, and the odd one after it frees.
 *
 * Blocks cross in a ring whose counts are published once per batch, so that the
 * ring costs little beside the allocator. Both ends read sizes from one script.
 */
#include "harness/wait.h"
#include "workload.h"

#include <stdlib.h>

enum {
    RING_BLOCKS = 1024,
    BATCH = 128
};

/* So a batch wraps around neither the ring nor the script. */
_Static_assert(RING_BLOCKS % BATCH == 0 && SCRIPT_STEPS % BATCH == 0, "whole batches");

/* A count on cache lines of its own. */
typedef struct counter {
    _Alignas(128) _Atomic uint64_t count;
} counter_t;

typedef struct ring {
    counter_t sent;
    counter_t freed;
    void *blocks[RING_BLOCKS];
    script_t script;
} ring_t;

static ring_t *rings[MAX_THREADS / 2];

static bool is_producer(const worker_t *worker)
{
    return worker->index % 2 == 0;
}

/* The most that a full ring holds. */
static size_t peak_bytes(const script_t *script)
{
    size_t live = 0;
    size_t peak = 0;
    for (size_t i = 0; i < SCRIPT_STEPS + RING_BLOCKS; i++) {
        live += script->steps[i % SCRIPT_STEPS].size;
        live -= i >= RING_BLOCKS ? script->steps[i - RING_BLOCKS].size : 0;
        peak = live > peak ? live : peak;
    }
    return peak;
}

static void *prepare(const worker_t *worker)
{
    if (is_producer(worker)) {
        ring_t *ring = zeroed(sizeof *ring);
        script_draw(&ring->script, worker->workload->shape, worker->seed);
        worker_count_requested(worker, peak_bytes(&ring->script));
        rings[worker->index / 2] = ring;
    }
    return NULL;
}

static size_t batch_length(uint64_t position, uint64_t end)
{
    size_t length = BATCH - position % BATCH;
    return end - position < length ? end - position : length;
}

static void produce(ring_t *ring, allocator_t allocator, uint64_t operations, bool prefaulting)
{
    uint64_t sent = atomic_load(&ring->sent.count);
    uint64_t freed = 0;
    for (const uint64_t end = sent + operations; sent < end;) {
        size_t length = batch_length(sent, end);
        if (sent + length > freed + RING_BLOCKS) {
            freed = wait_for(&ring->freed.count, sent + length - RING_BLOCKS);
        }
        void **blocks = &ring->blocks[sent % RING_BLOCKS];
        const step_t *steps = &ring->script.steps[sent % SCRIPT_STEPS];
        for (size_t i = 0; i < length; i++) {
            blocks[i] = take_block(allocator, steps[i].size);
        }
        for (size_t i = 0; prefaulting && i < length; i++) {
            touch_every_page(blocks[i], steps[i].size);
        }
        sent += length;
        /* Release: pairs with wait_for() in consume(), which then reads these blocks. */
        atomic_store_explicit(&ring->sent.count, sent, memory_order_release);
    }
}

static void consume(ring_t *ring, allocator_t allocator, uint64_t operations)
{
    uint64_t freed = atomic_load(&ring->freed.count);
    uint64_t sent = 0;
    for (const uint64_t end = freed + operations; freed < end;) {
        size_t length = batch_length(freed, end);
        if (freed + length > sent) {
            sent = wait_for(&ring->sent.count, freed + length);
        }
        void **blocks = &ring->blocks[freed % RING_BLOCKS];
        const step_t *steps = &ring->script.steps[freed % SCRIPT_STEPS];
        for (size_t i = 0; i < length; i++) {
            give_block(allocator, blocks[i], steps[i].size);
        }
        freed += length;
        /* Release: pairs with wait_for() in produce(), which then overwrites these entries. */
        atomic_store_explicit(&ring->freed.count, freed, memory_order_release);
    }
}

static void run(const worker_t *worker, uint64_t operations)
{
    ring_t *ring = rings[worker->index / 2];
    if (is_producer(worker)) {
        produce(ring, allocator_of(worker), operations, worker->prefaulting);
    } else {
        consume(ring, allocator_of(worker), operations);
    }
}

static void finish(const worker_t *worker)
{
    if (is_producer(worker)) {
        free(rings[worker->index / 2]);
    }
}

/* Each thread of a pair counts for half of the ring. */
static const workload_t handoff_small = {
    .name = "handoff-small",
    .summary = "one thread allocates 64 B to 1 KiB, another frees",
    .paired = true,
    .shares_blocks = true,
    .shape = {.slots = RING_BLOCKS / 2, .least = 64, .most = KIB},
    .warm_up = 2 * SCRIPT_STEPS,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(handoff_small)

static const workload_t handoff_big = {
    .name = "handoff-big",
    .summary = "one thread allocates 4 to 256 KiB, another frees",
    .paired = true,
    .shares_blocks = true,
    .shape = {.slots = RING_BLOCKS / 2, .least = 4 * KIB, .most = 256 * KIB},
    .warm_up = SCRIPT_STEPS / 2,
    .prefault = 4 * (uint64_t)RING_BLOCKS,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(handoff_big)
