/* A team: the threads of one measurement. They run each round together, and rest in between. */
#ifndef BENCH_TEAM_H
#define BENCH_TEAM_H

#include "measure.h"

typedef struct team team_t;

typedef struct round {
    double operations; /* of each thread */
    double seconds;    /* from the first thread's start to the last one's end */
    uint64_t page_faults;
    /* Between the first two threads' cores, before and after a timed round; 0 if not measured. */
    double round_trip_ns[2];
} round_t;

/* Returns once every thread has prepared. */
team_t *team_start(const plan_t *plan);

/* Only a `timed` round runs inside the frame that profilers look for. */
round_t team_run(team_t *team, uint64_t operations, bool timed);

/* An untimed round, in which the workers are `prefaulting`. */
void team_prefault(team_t *team, uint64_t operations);

/* What the workload has counted: the sum of the bytes, and the mean of the operations. */
size_t team_requested_bytes(const team_t *team);
double team_counted_operations(const team_t *team);

void team_stop(team_t *team);

#endif
