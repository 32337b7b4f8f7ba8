/*
 * Op: one slow call in progress, and how it tells other threads that it has free memory out of
 * their sight. It also carries the calling thread's counters and home.
 *
 * Free memory is *in flight* while one thread has it between a cache, a slab and a hole. The thread
 * begins an in-flight section before the first write that hides it, and ends the section after the
 * last. A cache that may hold blocks is one long section. So a search that finds nothing, while no
 * section is open and none ends, has missed nothing in any cache or slab.
 *
 * A section says the largest block that it hides, and a search for a larger one ignores it.
 */
#ifndef ALLOC_OP_H
#define ALLOC_OP_H

#include "alloc/base/counters.h"
#include "atomics/sync.h"

/* An in-flight word is IN_FLIGHT_ENDED times the sections that have ended, plus the open ones. */
#define IN_FLIGHT_ENDED (UINT64_C(1) << 32)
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
    unsigned turn;             /* counts the shards that holes_take_nearby() has tried in turn */
};

struct op {
    struct counters *counters;
    struct in_flight *in_flight;
    struct home *home; /* or NULL */
    atom_u64 *section; /* the word in which it has begun a section of its own, or NULL */
    bool in_cache;     /* it is inside a cache, whose section covers it */
};

static inline void op_count(struct op *op, enum counter counter)
{
    expects(counter < COUNTERS);
    counters_add(op->counters, &op->counters->counts[counter]);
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

static inline void in_flight_add(atom_u64 *word)
{
    atom_add(word, 1);
}

static inline void in_flight_remove(atom_u64 *word)
{
    expects(atom_load(word, SEQ_CST) % IN_FLIGHT_ENDED != 0);
    atom_add(word, IN_FLIGHT_ENDED - 1);
}

static inline void in_flight_end(struct op *op)
{
    if (op->section) {
        in_flight_remove(op->section);
        op->section = NULL;
    }
}

/* Opens a section for blocks of up to `bytes`. An op keeps only one, for the largest size. */
static inline void in_flight_begin(struct op *op, size_t bytes)
{
    atom_u64 *word = in_flight_word(op->in_flight, bytes);
    if (!op->in_cache && (!op->section || op->section < word)) {
        in_flight_add(word);
        in_flight_end(op);
        op->section = word;
    }
}

static inline bool in_flight_any(uint64_t word)
{
    return word % IN_FLIGHT_ENDED != 0;
}

/* Whether no free memory was hidden between two results of in_flight_read(). */
static inline bool in_flight_stood_still(uint64_t before, uint64_t after)
{
    return after == before && !in_flight_any(before);
}

#endif
