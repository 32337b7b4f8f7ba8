/* Counters: how often each slow path has run, and each failure. No fast path counts anything. */
#ifndef ALLOC_COUNTERS_H
#define ALLOC_COUNTERS_H

#include "atomics/atomic.h"
#include "atomics/bits.h"

enum counter {
    COUNT_REFILL,
    COUNT_SPILL,
    COUNT_BATCH_HANDED,
    COUNT_UNCACHED_ALLOC,
    COUNT_UNCACHED_FREE,
    COUNT_BIN_SHRUNK,
    COUNT_CACHE_DRAINED,
    COUNT_CACHE_BUSY,
    COUNT_CACHE_BYPASSED,
    COUNT_SLAB_CREATED,
    COUNT_SLAB_SHRUNK,
    COUNT_SLAB_REUSED,
    COUNT_SLAB_RETIRED,
    COUNT_STALE_HINT,
    COUNT_WRONG_CLASS,
    COUNT_LARGER_CLASS,
    COUNT_CLAIM_LOST,
    COUNT_LATE_JOIN,
    COUNT_NEW_HOME,
    COUNT_TAKE_AROUND,
    COUNT_GIVE_AROUND,
    COUNT_HOLE_PROBE,
    COUNT_POOL_ADDED,
    COUNT_POOL_HALVED,
    COUNT_POOL_RETIRED,
    COUNT_POOL_RECYCLED,
    COUNT_SECOND_PERMIT,
    COUNT_GROWTH_WAIT,
    COUNT_IN_FLIGHT_WAIT,
    COUNTERS
};

enum {
    STATUS_COUNT = 16
};

/* One thread writes these counters, unless they are `shared`. Any thread may read them. */
struct counters {
    atom_u64 counts[COUNTERS];
    atom_u64 failures[STATUS_COUNT]; /* of allocations and frees */
    bool shared;                     /* by all the threads that have none of their own */
};

static inline void counters_add(const struct counters *counters, atom_u64 *counter)
{
    if (unlikely(counters->shared)) {
        atom_add(counter, 1);
    } else {
        atom_store(counter, atom_load(counter, RELAXED) + 1, RELAXED);
    }
}

#endif
