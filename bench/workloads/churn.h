/* Churn: a set of live blocks, of which each operation replaces a random one. Every slot is full.
 */
#ifndef BENCH_CHURN_H
#define BENCH_CHURN_H

#include "workload.h"

typedef struct churn {
    script_t script;
    size_t position;
    bool touches;
    void *blocks[];
} churn_t;

/* Draws the script, and counts its peak as requested by `worker`. The slots are yet to fill. */
churn_t *churn_create(const worker_t *worker, uint64_t seed);
void churn_fill(churn_t *churn, allocator_t allocator);
void churn_run(churn_t *churn, allocator_t allocator, uint64_t operations);

/* Frees the blocks too. */
void churn_destroy(churn_t *churn, allocator_t allocator);

/* The calls of a workload in which each thread does nothing else. */
void *churn_prepare(const worker_t *worker);
void churn_round(const worker_t *worker, uint64_t operations);
void churn_finish(const worker_t *worker);

#endif
