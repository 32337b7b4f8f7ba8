/*
 * Filling: two allocations for each random free, until any thread is refused a block.
 *
 * The figure is about placement alone, so no block is touched.
 */
#include "workload.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    HEAP_BYTES = 1024 * MIB
};

typedef struct fill_round {
    uint32_t sizes[2];
    uint32_t victim;
} fill_round_t;

typedef struct live_block {
    void *address;
    size_t size;
} live_block_t;

typedef struct fill {
    fill_round_t *rounds;
    size_t round_count;
    live_block_t *live;
    size_t live_count;
} fill_t;

static atomic_bool refused;
static _Atomic size_t live_bytes;

static void configure(source_settings_t *memory, unsigned threads)
{
    (void)threads;
    memory->fixed_bytes = HEAP_BYTES;
    memory->expected_bytes = HEAP_BYTES;
    memory->opaque = true;
}

/* Each round leaves one more block, so a single thread has enough rounds to overfill the heap. */
static void *prepare(const worker_t *worker)
{
    const shape_t shape = worker->workload->shape;
    fill_t *fill = zeroed(sizeof *fill);
    fill->round_count = HEAP_BYTES / shape.least + 1;
    fill->rounds = zeroed(fill->round_count * sizeof *fill->rounds);
    fill->live = zeroed((fill->round_count + 1) * sizeof *fill->live);
    uint64_t random = worker->seed;
    for (uint32_t i = 0; i < fill->round_count; i++) {
        fill->rounds[i].sizes[0] = random_between(&random, shape.least, shape.most);
        fill->rounds[i].sizes[1] = random_between(&random, shape.least, shape.most);
        fill->rounds[i].victim = random_between(&random, 0, i + 1);
    }
    return fill;
}

/* False once any thread has been refused. */
static bool add_block(fill_t *fill, allocator_t allocator, size_t size)
{
    void *address = refused ? NULL : allocator.alloc(allocator.local, size);
    if (address == NULL) {
        refused = true;
        return false;
    }
    fill->live[fill->live_count++] = (live_block_t){address, size};
    return true;
}

static void run(const worker_t *worker, uint64_t operations)
{
    (void)operations;
    fill_t *fill = worker->state;
    const allocator_t allocator = allocator_of(worker);
    size_t done = 0;
    for (; done < fill->round_count && !out_of_time(); done++) {
        const fill_round_t *round = &fill->rounds[done];
        if (!add_block(fill, allocator, round->sizes[0]) ||
            !add_block(fill, allocator, round->sizes[1])) {
            break;
        }
        live_block_t *victim = &fill->live[round->victim];
        give_block(allocator, victim->address, victim->size);
        *victim = fill->live[--fill->live_count];
    }
    worker_count_operations(worker, done + fill->live_count); /* every block that was taken */
}

static void finish(const worker_t *worker)
{
    fill_t *fill = worker->state;
    for (size_t i = 0; i < fill->live_count; i++) {
        give_block(allocator_of(worker), fill->live[i].address, fill->live[i].size);
        live_bytes += fill->live[i].size;
    }
    free(fill->rounds);
    free(fill->live);
    free(fill);
}

static void report(sample_t *sample)
{
    if (live_bytes > HEAP_BYTES) {
        fail("the contender handed out %zu bytes from a heap of %d", live_bytes, HEAP_BYTES);
    }
    sample_add(sample, "occupancy", (double)live_bytes / HEAP_BYTES);
    sample_add(sample, "requested_bytes", (double)live_bytes);
}

static const workload_t fill_medium = {
    .name = "fill-medium",
    .summary = "in a fixed 1 GiB heap, two allocations of 16 to 256 KiB for each random free, "
               "until one fails",
    .needs = CONTENDER_REGISTERED,
    .shape = {.least = 16 * KIB, .most = 256 * KIB},
    .once = true,
    .configure = configure,
    .prepare = prepare,
    .run = run,
    .finish = finish,
    .report = report,
};
WORKLOAD(fill_medium)

static const workload_t fill_large = {
    .name = "fill-large",
    .summary = "in a fixed 1 GiB heap, two allocations of 64 KiB to 4 MiB for each random free, "
               "until one fails",
    .needs = CONTENDER_REGISTERED,
    .shape = {.least = 64 * KIB, .most = 4 * MIB},
    .once = true,
    .configure = configure,
    .prepare = prepare,
    .run = run,
    .finish = finish,
    .report = report,
};
WORKLOAD(fill_large)
