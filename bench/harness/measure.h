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
    bool cold; /* no warming up; needs `operations` */
    uint64_t seed;
    source_settings_t memory;
} plan_t;

enum {
    DEFAULT_SEED = 1
};

/* Whether the workload is meant for this contender and this many threads. */
bool plan_applies(const plan_t *plan);

/* Once per process. */
void measure(const plan_t *plan, sample_t *sample);

unsigned usable_cores(void);

#endif
