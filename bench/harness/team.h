/* A team: the threads of one measurement. They run each round together, and rest in between. */
#ifndef BENCH_TEAM_H
#define BENCH_TEAM_H

#include "measure.h"

typedef struct team team_t;

typedef struct round {
    double operations; /* of each thread */
    double seconds;    /* from the first thread's start to the last one's end */
    uint64_t page_faults;
} round_t;

/* Returns once every thread has prepared. */
team_t *team_start(const plan_t *plan);

/* Only a `timed` round runs inside the frame that profilers look for. */
round_t team_run(team_t *team, uint64_t operations, bool timed);

/* What the workload has counted: the sum of the bytes, and the mean of the operations. */
size_t team_requested_bytes(const team_t *team);
double team_counted_operations(const team_t *team);

void team_stop(team_t *team);

#endif
