/*
 * Call: what every slow path carries with it. That is where it counts its events, and how it tells
 * other threads that it has free memory out of their sight.
 *
 * Free memory is *in flight* while one thread has it between a cache, a slab and a hole. The thread
 * begins an in-flight section before the first write that hides it, and ends the section after the
 * last. A cache that may hold blocks is one long section. So a search that finds nothing, while no
 * section is open and none ends, has missed nothing in any cache or slab.
 */
#ifndef ALLOC_CALL_H
#define ALLOC_CALL_H

#include "atomics/atomic.h"
#include "atomics/bits.h"
#include "atomics/sync.h"

enum event {
    EVENT_REFILL,
    EVENT_SPILL,
    EVENT_BATCH_HANDED,
    EVENT_UNCACHED_ALLOC,
    EVENT_UNCACHED_FREE,
    EVENT_BIN_SHRUNK,
    EVENT_CACHE_DRAINED,
    EVENT_CACHE_BUSY,
    EVENT_CACHE_BYPASSED,
    EVENT_SLAB_CREATED,
    EVENT_SLAB_SHRUNK,
    EVENT_SLAB_REUSED,
    EVENT_SLAB_RETIRED,
    EVENT_STALE_HINT,
    EVENT_WRONG_CLASS,
    EVENT_LARGER_CLASS,
    EVENT_CLAIM_LOST,
    EVENT_LATE_JOIN,
    EVENT_POOL_ADDED,
    EVENT_POOL_HALVED,
    EVENT_POOL_RETIRED,
    EVENT_POOL_RECYCLED,
    EVENT_SECOND_PERMIT,
    EVENT_GROWTH_WAIT,
    EVENT_IN_FLIGHT_WAIT,
    EVENT_COUNT
};

enum {
    STATUS_COUNT = 16
};

/* One thread writes them, unless they are shared, and any thread may read them. */
struct counters {
    atom_u64 events[EVENT_COUNT];
    atom_u64 failures[STATUS_COUNT]; /* of allocations and frees */
    bool shared;                     /* by all the threads that have none of their own */
};

/* A heap has one in-flight word: the sections that have ended times this, plus the open ones. */
#define SECTION_ENDED (UINT64_C(1) << 32)

/* Nodes of the index of holes that one thread has left vacant. Any thread may take them first. */
struct vacancies {
    uint32_t count;
    uint32_t nodes[15];
};

struct call {
    struct counters *counters;
    atom_u64 *in_flight;
    struct vacancies *vacancies; /* or NULL */
    bool open;                   /* it has begun a section of its own */
    bool in_cache;               /* so that cache's section covers it */
};

static inline void counters_add(const struct counters *counters, atom_u64 *counter)
{
    if (unlikely(counters->shared)) {
        atom_add(counter, 1);
    } else {
        atom_store(counter, atom_load(counter, RELAXED) + 1, RELAXED);
    }
}

static inline void call_note(struct call *call, enum event event)
{
    counters_add(call->counters, &call->counters->events[event]);
}

static inline void section_begin(atom_u64 *in_flight)
{
    atom_add(in_flight, 1);
}

static inline void section_end(atom_u64 *in_flight)
{
    atom_add(in_flight, SECTION_ENDED - 1);
}

/* A call has at most one section open, however often it begins one. */
static inline void in_flight_begin(struct call *call)
{
    if (!call->open && !call->in_cache) {
        call->open = true;
        section_begin(call->in_flight);
    }
}

static inline void in_flight_end(struct call *call)
{
    if (call->open) {
        call->open = false;
        section_end(call->in_flight);
    }
}

static inline bool in_flight_any(uint64_t word)
{
    return word % SECTION_ENDED != 0;
}

/* For the word from either side of a search: whether no free memory can have been hidden. */
static inline bool in_flight_stood_still(uint64_t before, uint64_t after)
{
    return after == before && !in_flight_any(before);
}

#endif
