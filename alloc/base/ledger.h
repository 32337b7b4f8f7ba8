/*
 * Ledger: one thread's record of its slow paths, which any thread may read.
 *
 * Free memory is *in transit* while a thread has it out of sight: claimed but not yet handed out,
 * or on its way between a cache, a slab and a pool. A thread opens a transit before the first
 * write that hides memory, and closes it after the last. So a search that finds nothing, while no
 * transit is open and none closes, has proved that there is nothing.
 */
#ifndef ALLOC_LEDGER_H
#define ALLOC_LEDGER_H

#include "atomics/atomic.h"

enum event {
    EVENT_REFILL,
    EVENT_SPILL,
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
    EVENT_POOL_ADDED,
    EVENT_POOL_HALVED,
    EVENT_POOL_RETIRED,
    EVENT_POOL_RECYCLED,
    EVENT_SECOND_TICKET,
    EVENT_GROWTH_WAIT,
    EVENT_TRANSIT_WAIT,
    EVENT_COUNT
};

struct ledger {
    atom_u64 transits; /* closed ones times TRANSIT_CLOSED, plus open ones */
    atom_u64 events[EVENT_COUNT];
    bool shared; /* by all the threads that have none of their own */
};

#define TRANSIT_CLOSED (UINT64_C(1) << 32)

/* One call's use of a ledger. */
struct transit {
    struct ledger *ledger;
    bool open;
};

static inline void ledger_add(struct ledger *ledger, atom_u64 *counter, uint64_t amount)
{
    if (ledger->shared) {
        atom_add(counter, amount);
    } else {
        /* Release: pairs with cache_set_transits(), which sees a closed transit's effects. */
        atom_store(counter, atom_load(counter, RELAXED) + amount, RELEASE);
    }
}

static inline void transit_note(struct transit *transit, enum event event)
{
    ledger_add(transit->ledger, &transit->ledger->events[event], 1);
}

/* Needs no fence: the write that hides memory is a release, so whoever sees it sees this. */
static inline void transit_open(struct transit *transit)
{
    if (!transit->open) {
        transit->open = true;
        ledger_add(transit->ledger, &transit->ledger->transits, 1);
    }
}

static inline void transit_close(struct transit *transit)
{
    if (transit->open) {
        transit->open = false;
        ledger_add(transit->ledger, &transit->ledger->transits, TRANSIT_CLOSED - 1);
    }
}

/* For one ledger's `transits`, or a sum of them. */
static inline bool transits_any_open(uint64_t transits)
{
    return transits % TRANSIT_CLOSED != 0;
}

/* For sums from either side of a search: whether no free memory can have been hidden from it. */
static inline bool transits_stood_still(uint64_t before, uint64_t after)
{
    return after == before && !transits_any_open(before);
}

#endif
