/*
 * Measuring one workload on one contender, in this process.
 *
 * All threads run each round together. Rounds of warming up come first, and then
 * one timed round: wall-clock time, from the first thread's start to the last one's end.
 */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "workloads/workload.h"

typedef struct plan {
    const workload_t *workload;
    const contender_t *contender;
    unsigned threads;
    uint64_t operations; /* per thread; 0 for as many as should take `seconds` */
    double seconds;
    double time_limit; /* seconds for preparing, warming up and running; 0 for none */
    double grace;      /* seconds past the limit at which a spawned process is killed */
    bool cold;         /* no warming up; needs `operations` */
    uint64_t seed;
    source_settings_t memory;
} plan_t;

enum {
    DEFAULT_SEED = 1
};

/* Whether the workload is meant for this contender and this many threads. */
bool plan_applies(const plan_t *plan);

/* What the contender will be opened with. */
source_settings_t plan_settings(const plan_t *plan);

/* The most that faulting pages in may take. The time limit starts after that. */
double plan_prefault_seconds(const plan_t *plan);

/* Once per process. */
void measure(const plan_t *plan, sample_t *sample);

/* Adds the figures that every sample has, even one whose process was killed. */
void add_conditions(sample_t *sample, const plan_t *plan, bool timed_out);

unsigned usable_cores(void);

#endif
