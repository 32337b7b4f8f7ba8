/*
 * Maintenance: growing ahead of demand and trimming after idleness, on a thread that may wait.
 *
 * The cached paths leave no trace, so a watch for idleness begins by draining the caches. After
 * that any alloc or free opens a transit, and an unchanged sum of them proves that there was none.
 */
#ifndef ALLOC_MAINTAIN_H
#define ALLOC_MAINTAIN_H

#include "atomics/atomic.h"

/* Starts zeroed. */
struct maintenance {
    atom_u64 refused_bytes; /* the largest pool that an alloc was not allowed to register */
    atom_u64 busy;          /* one thread maintains at a time, and owns the fields below */
    uint64_t stocked_at;    /* the activity at which spare_bytes was last stocked */
    uint64_t retry_time;    /* after a failure, spare_bytes waits until then */
    bool watching;
    uint64_t watch_time;
    uint64_t watch_activity;
};

#endif
