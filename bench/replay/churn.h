/*
 * A histogram's steady state: sizes arrive by `rate`, and stay as long as keeps `live` true.
 *
 * The steps depend on the plan alone. They fill the heap, warm it up, churn, and free what is left.
 */
#ifndef BENCH_REPLAY_CHURN_H
#define BENCH_REPLAY_CHURN_H

#include "tape.h"

typedef struct churn_plan {
    const input_t *input;
    double blocks_per_live; /* for a weight of 1 */
    size_t population;      /* the most blocks that fill the heap */
    size_t arrivals;        /* after that, those of the warm-up included */
    bool bounded;           /* by MAX_LIVE_BLOCKS */
} churn_plan_t;

churn_plan_t churn_plan(const input_t *input, size_t live_bytes, double seconds);

/* `tape` is empty, with room for `population` + `arrivals` blocks. */
void churn_record(const churn_plan_t *plan, tape_t *tape);

#endif
