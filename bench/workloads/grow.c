/* Growth: the threads together take 1 GiB from an empty heap, and registering is timed. */
#include "harness/stopwatch.h"
#include "workload.h"

#include <stdlib.h>

enum {
    GOAL_BYTES = 1024 * MIB,
    LEAST_SIZE = 64 * KIB,
    MOST_SIZE = MIB,
    MOST_BLOCKS = GOAL_BYTES / LEAST_SIZE,
    /* Flat, because touching every page would time the kernel and hide the designs. */
    REGISTRATION_US = 200
};

typedef struct growth {
    size_t planned;
    size_t taken;
    bool is_check;
    uint64_t registrations_before;
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t sizes[MOST_BLOCKS];
    void *blocks[MOST_BLOCKS];
} growth_t;

static growth_t *growths[MAX_THREADS];

static void configure(source_settings_t *memory, unsigned threads)
{
    memory->expected_bytes = GOAL_BYTES + (size_t)threads * MOST_SIZE;
    memory->least_size = LEAST_SIZE;
    memory->most_size = MOST_SIZE;
    if (memory->delay_us == 0 && !memory->prefault) {
        memory->delay_us = REGISTRATION_US;
    }
}

static void *prepare(const worker_t *worker)
{
    growth_t *growth = growths[worker->index] = zeroed(sizeof *growth);
    growth->registrations_before = source_registrations();
    uint64_t random = worker->seed;
    for (size_t bytes = 0; bytes < GOAL_BYTES / worker->threads; growth->planned++) {
        growth->sizes[growth->planned] = random_between(&random, LEAST_SIZE, MOST_SIZE);
        bytes += growth->sizes[growth->planned];
    }
    return growth;
}

static void run(const worker_t *worker, uint64_t operations)
{
    growth_t *growth = worker->state;
    const allocator_t allocator = allocator_of(worker);
    size_t bytes = 0;
    growth->is_check = operations != 0;
    growth->start_ns = stopwatch_ns();
    for (; growth->taken < growth->planned && !out_of_time(); growth->taken++) {
        growth->blocks[growth->taken] = take_block(allocator, growth->sizes[growth->taken]);
        bytes += growth->sizes[growth->taken];
    }
    growth->end_ns = stopwatch_ns();
    worker_count_operations(worker, growth->taken);
    worker_count_requested(worker, bytes);
}

static void finish(const worker_t *worker)
{
    const growth_t *growth = worker->state;
    for (size_t i = 0; i < growth->taken; i++) {
        give_block(allocator_of(worker), growth->blocks[i], growth->sizes[i]);
    }
}

static void report(sample_t *sample)
{
    if (!growths[0]->is_check && source_registrations() == growths[0]->registrations_before) {
        snprintf(sample->skipped, sizeof sample->skipped,
                 "it cannot grow: it registered its whole heap before timing began");
    }
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    for (size_t i = 0; i < MAX_THREADS && growths[i] != NULL; i++) {
        start = growths[i]->start_ns < start ? growths[i]->start_ns : start;
        end = growths[i]->end_ns > end ? growths[i]->end_ns : end;
        free(growths[i]);
    }
    sample_add(sample, "seconds", (double)(end - start) * 1e-9);
}

static const workload_t grow = {
    .name = "grow",
    .summary = "all threads together take 1 GiB from an empty heap, in blocks of 64 KiB to 1 MiB; "
               "a sleep of 200 us per registration stands in for pinning",
    .needs = CONTENDER_REGISTERED,
    .once = true,
    .configure = configure,
    .prepare = prepare,
    .run = run,
    .finish = finish,
    .report = report,
};
WORKLOAD(grow)
