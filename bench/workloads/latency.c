/*
 * Latency: churn with every alloc and free timed, in steady state or beside a stalled registration.
 *
 * A blocked thread makes one slow call in place of millions, which no percentile would show. So a
 * call that is held for most of a stall always counts, with the calls that fell due meanwhile at
 * the thread's steady pace. Shorter pauses, such as the scheduler's, count once. Figures include
 * one reading of the clock, whose median cost is `clock_ns`.
 */
#include "harness/histogram.h"
#include "harness/stopwatch.h"
#include "harness/wait.h"
#include "staller.h"
#include "workload.h"

#include <stdlib.h>

enum {
    SLOTS = 1024,
    LEAST_SIZE = 16,
    DOUBLINGS = 12,
    MOST_SIZE = LEAST_SIZE << DOUBLINGS,
    HELD_NS = STALL_NS / 10 * 9,
    STALLS = 3,
    STEADY_NS = STALLS * STALL_NS,
    BRIEF_NS = 2 * 1000 * 1000,
    WARM_NS = 50 * 1000 * 1000,
    CLOCK_READINGS = 10000
};

typedef struct served {
    allocator_t allocator;
    uint64_t steps;
    uint64_t now_ns;  /* when the last call returned */
    uint64_t pace_ns; /* from one call to the next, while warming up */
    uint64_t samples;
    uint64_t held_calls;
    histogram_t calls;
    void *blocks[SLOTS];
    uint32_t sizes[SLOTS];
    struct {
        uint32_t slot;
        uint32_t size;
    } script[SCRIPT_STEPS];
} served_t;

static served_t *all_served[MAX_THREADS];
static _Atomic uint64_t warm_threads;
static _Atomic uint64_t refusals;
static unsigned stalls;
static atomic_bool brief; /* a run with a set number of operations, as in `rmh-bench check` */

static void configure_steady(source_settings_t *memory, unsigned threads)
{
    memory->expected_bytes = (size_t)threads * SLOTS * MOST_SIZE / 4;
    memory->least_size = LEAST_SIZE;
    memory->most_size = MOST_SIZE;
}

static void configure_registering(source_settings_t *memory, unsigned threads)
{
    configure_steady(memory, threads);
    memory->most_size = STALLER_BLOCK_BYTES;
}

/* Every power of two is as likely as the next. */
static uint32_t draw_size(uint64_t *random)
{
    uint32_t least = (uint32_t)LEAST_SIZE << random_between(random, 0, DOUBLINGS - 1);
    return random_between(random, least, 2 * least);
}

static void *prepare(const worker_t *worker)
{
    served_t *served = all_served[worker->index] = zeroed(sizeof *served);
    served->allocator = allocator_of(worker);
    uint64_t random = worker->seed;
    for (size_t i = 0; i < SCRIPT_STEPS; i++) {
        served->script[i].slot = random_between(&random, 0, SLOTS - 1);
        served->script[i].size = draw_size(&random);
    }
    for (size_t slot = 0; slot < SLOTS; slot++) {
        served->sizes[slot] = draw_size(&random);
        served->blocks[slot] = take_block(served->allocator, served->sizes[slot]);
    }
    return served;
}

static void record(served_t *served, uint64_t start_ns, bool counted)
{
    served->now_ns = stopwatch_ns();
    uint64_t duration = served->now_ns - start_ns;
    if (duration >= HELD_NS && served->pace_ns != 0) {
        histogram_add_backlog(&served->calls, duration, served->pace_ns);
        served->held_calls++;
        served->samples++;
    } else if (counted) {
        histogram_add(&served->calls, duration);
        served->samples++;
    }
}

/* A refusal is judged later, since the staller empties a heap that cannot grow. */
static void replace_block(served_t *served, bool counted)
{
    const allocator_t allocator = served->allocator;
    const uint32_t slot = served->script[served->steps % SCRIPT_STEPS].slot;
    const uint32_t size = served->script[served->steps++ % SCRIPT_STEPS].size;
    void *block = served->blocks[slot];
    if (block != NULL) {
        uint64_t free_start = stopwatch_ns();
        give_block(allocator, block, served->sizes[slot]);
        record(served, free_start, counted);
    }
    uint64_t alloc_start = stopwatch_ns();
    block = allocator.alloc(allocator.local, size);
    record(served, alloc_start, counted);
    served->blocks[slot] = block;
    served->sizes[slot] = size;
    if (block != NULL) {
        *(volatile char *)block = 1;
    } else {
        refusals++;
    }
}

/* Returns the time from one call to the next. */
static uint64_t churn_for(served_t *served, uint64_t duration_ns, bool counted)
{
    const uint64_t start = stopwatch_ns();
    uint64_t calls = 0;
    do {
        replace_block(served, counted);
        calls += 2;
    } while (served->now_ns - start < duration_ns && !out_of_time());
    return (served->now_ns - start) / calls + 1;
}

static void warm_up(const worker_t *worker, uint64_t operations)
{
    served_t *served = worker->state;
    brief = operations != 0;
    churn_for(served, brief ? BRIEF_NS : WARM_NS, false);
    served->pace_ns = churn_for(served, brief ? BRIEF_NS : WARM_NS, false);
    warm_threads++;
    wait_for(&warm_threads, worker->threads);
}

static void run_steady(const worker_t *worker, uint64_t operations)
{
    served_t *served = worker->state;
    warm_up(worker, operations);
    churn_for(served, brief ? BRIEF_NS : STEADY_NS, true);
    worker_count_operations(worker, served->steps);
}

static void run_registering(const worker_t *worker, uint64_t operations)
{
    served_t *served = worker->state;
    warm_up(worker, operations);
    if (worker->index == 0) {
        staller_start(worker->contender, worker->threads, brief ? 1 : STALLS);
    }
    while (!staller_is_done() && (brief || !out_of_time())) {
        replace_block(served, staller_is_registering());
    }
    worker_count_operations(worker, served->steps);
}

static void finish(const worker_t *worker)
{
    const served_t *served = worker->state;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (served->blocks[slot] != NULL) {
            give_block(served->allocator, served->blocks[slot], served->sizes[slot]);
        }
    }
}

static void finish_registering(const worker_t *worker)
{
    if (worker->index == 0) {
        stalls = staller_stop();
    }
    finish(worker);
}

static uint64_t clock_cost_ns(void)
{
    histogram_t readings = {0};
    for (int i = 0; i < CLOCK_READINGS; i++) {
        uint64_t start = stopwatch_ns();
        histogram_add(&readings, stopwatch_ns() - start);
    }
    return histogram_percentile(&readings, 500000);
}

static void report_steady(sample_t *sample)
{
    if (refusals != 0) {
        fail("the contender ran out of memory");
    }
    histogram_t calls = {0};
    uint64_t samples = 0;
    uint64_t held_calls = 0;
    for (size_t i = 0; i < MAX_THREADS && all_served[i] != NULL; i++) {
        histogram_merge(&calls, &all_served[i]->calls);
        samples += all_served[i]->samples;
        held_calls += all_served[i]->held_calls;
        free(all_served[i]);
    }
    if (samples == 0) {
        return;
    }
    sample_add(sample, "p50_ns", (double)histogram_percentile(&calls, 500000));
    sample_add(sample, "p99_ns", (double)histogram_percentile(&calls, 990000));
    sample_add(sample, "p999_ns", (double)histogram_percentile(&calls, 999000));
    sample_add(sample, "p9999_ns", (double)histogram_percentile(&calls, 999900));
    sample_add(sample, "max_ns", (double)calls.max);
    sample_add(sample, "clock_ns", (double)clock_cost_ns());
    sample_add(sample, "samples", (double)samples);
    sample_add(sample, "held_calls", (double)held_calls);
}

static void report_registering(sample_t *sample)
{
    sample_add(sample, "stalls", stalls);
    if (stalls != 0) {
        report_steady(sample);
    } else if (!brief) { /* a check has nothing to skip: the churn ran */
        snprintf(sample->skipped, sizeof sample->skipped,
                 "it cannot grow: asking for more memory made it register none");
    }
}

static const workload_t latency = {
    .name = "latency",
    .summary = "replace a random one of 1,024 live blocks of 16 B to 64 KiB (log-uniform) for "
               "0.3 s, timing each alloc and each free",
    .once = true,
    .configure = configure_steady,
    .prepare = prepare,
    .run = run_steady,
    .finish = finish,
    .report = report_steady,
};
WORKLOAD(latency)

static const workload_t latency_registering = {
    .name = "latency-registering",
    .summary = "as latency, counted while an extra thread sleeps in 3 registrations of 100 ms; "
               "a call held for 90 ms also counts the calls that it delayed",
    .needs = CONTENDER_REGISTERED,
    .once = true,
    .configure = configure_registering,
    .prepare = prepare,
    .run = run_registering,
    .finish = finish_registering,
    .report = report_registering,
};
WORKLOAD(latency_registering)
