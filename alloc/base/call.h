/*
 * Call: what every slow path carries with it. That is where it counts its events, and how it tells
 * other threads that it has free memory out of their sight.
 *
 * Free memory is *in flight* while one thread has it between a cache, a slab and a hole. The thread
 * begins an in-flight section before the first write that hides it, and ends the section after the
 * last. A cache that may hold blocks is one long section. So a search that finds nothing, while no
 * section is open and none ends, has missed nothing in any cache or slab.
 *
 * A section says the largest block that it hides, and a search for a larger one ignores it.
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
    EVENT_NEW_HOME,
    EVENT_TAKE_AROUND,
    EVENT_GIVE_AROUND,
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

/* An in-flight word is the sections that have ended times this, plus the open ones. */
#define SECTION_ENDED (UINT64_C(1) << 32)
#define ANY_BYTES SIZE_MAX

/* A word for each doubling of block size from 64 B, and the last for 64 KiB and more. */
enum {
    FIRST_DOUBLING = 6,
    IN_FLIGHT_WORDS = 11
};

struct in_flight {
    struct {
        _Alignas(CACHE_LINE) atom_u64 word;
    } by_size[IN_FLIGHT_WORDS];
};

/* Where one thread looks for holes first (store/holes.h). */
struct home {
    struct shard *shard;
    struct shard *last_served; /* of the others */
};

struct call {
    struct counters *counters;
    struct in_flight *in_flight;
    struct home *home; /* or NULL */
    atom_u64 *section; /* the word in which it has begun a section of its own, or NULL */
    bool in_cache;     /* so that cache's section covers it */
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

static inline size_t in_flight_index(size_t bytes)
{
    return min_size(last_bit(bytes | bit(FIRST_DOUBLING)) - FIRST_DOUBLING, IN_FLIGHT_WORDS - 1);
}

static inline atom_u64 *in_flight_word(struct in_flight *in_flight, size_t bytes)
{
    return &in_flight->by_size[in_flight_index(bytes)].word;
}

/* The sum of the words whose sections could hide a block of that size. It only ever grows. */
static inline uint64_t in_flight_read(const struct in_flight *in_flight, size_t bytes)
{
    uint64_t sum = 0;
    for (size_t i = in_flight_index(bytes); i < IN_FLIGHT_WORDS; i++) {
        sum += atom_load(&in_flight->by_size[i].word, SEQ_CST);
    }
    return sum;
}

static inline void section_begin(atom_u64 *word)
{
    atom_add(word, 1);
}

static inline void section_end(atom_u64 *word)
{
    atom_add(word, SECTION_ENDED - 1);
}

static inline void in_flight_end(struct call *call)
{
    if (call->section) {
        section_end(call->section);
        call->section = NULL;
    }
}

/* A call keeps one section open, for the largest block that it has begun one for. */
static inline void in_flight_begin(struct call *call, size_t bytes)
{
    atom_u64 *word = in_flight_word(call->in_flight, bytes);
    if (!call->in_cache && (!call->section || call->section < word)) {
        section_begin(word);
        in_flight_end(call);
        call->section = word;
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
