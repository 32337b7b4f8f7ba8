/* The thread counts on which the suite runs a workload. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "workloads/workload.h"

enum {
    MAX_THREAD_COUNTS = 16
};

/*
 * Powers of two below the cores, and all the cores that the workload can use. Then twice the
 * cores, or for a server 1, 2 and 16 on any machine. Fills `counts` in rising order, and returns
 * how many there are.
 */
size_t sweep_threads(const workload_t *workload, unsigned cores, unsigned *counts);

#endif
