/*
 * The cache set: all the caches of one heap.
 *
 * Its rosters only grow, so they are read without protection; the cache of a thread that has ended
 * goes to the next new one.
 */
#ifndef ALLOC_CACHE_SET_H
#define ALLOC_CACHE_SET_H

#include "alloc/cache/cache.h"

/* Up to 64 caches, with a bit for each. */
struct roster {
    atom_u64 seated;
    atom_u64 active; /* state.h */
    struct cache *caches[WORD_BITS];
    _Atomic(struct roster *) next;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off readers' lines. */
struct cache_set {
    struct store *store;
    uintptr_t key;
    size_t budget;
    size_t slot;            /* thread.h */
    struct cache_set *next; /* thread.h */
    struct in_flight in_flight;
    _Alignas(CACHE_LINE) atom_u64 shortages; /* state.c */
    struct roster first;
    struct counters shared_counters;
    struct exchange exchange;
};

struct cache_walk {
    const struct roster *roster;
    bool active_only;
    uint64_t left;
};

struct cache_walk cache_walk_start(const struct cache_set *set, bool active_only);
struct cache *cache_walk_next(struct cache_walk *walk);

#define CACHE_WALK(cache, set, active_only)                                                        \
    for (struct cache_walk walk_ = cache_walk_start(set, active_only); walk_.roster;)              \
        for (struct cache * (cache); ((cache) = cache_walk_next(&walk_));)
#define FOR_EACH_CACHE(cache, set) CACHE_WALK(cache, set, false)
#define FOR_EACH_ACTIVE_CACHE(cache, set) CACHE_WALK(cache, set, true)

/* For a zeroed set. The fast paths will know its caches by `key`, unless it is KEY_FENCED. */
void cache_set_init(struct cache_set *set, struct store *store, uintptr_t key, size_t budget);

/* For a set whose caches are gone. */
void cache_set_destroy(struct cache_set *set);

/* A cache that had no owner, or a new one, or NULL. Needs sync_lock(). */
struct cache *cache_set_adopt(struct cache_set *set, enum owner owner);

/* A call that counts in `cache`, or in the set if that is NULL. */
static inline struct call cache_set_call(struct cache_set *set, struct cache *cache)
{
    return cache ? (struct call){&cache->counters, &set->in_flight, &cache->home, NULL, false}
                 : (struct call){&set->shared_counters, &set->in_flight, NULL, NULL, false};
}

/* Says that the heap is short of room, so that caches stay shut for a while once drained. */
static inline void cache_set_note_shortage(struct cache_set *set)
{
    if (atom_load(&set->shortages, RELAXED) % 2 == 0) {
        atom_or(&set->shortages, 1);
    }
}

/* Whether any cache is active, or else a pool or a loan is changing hands. */
static inline bool cache_set_may_hold_blocks(const struct cache_set *set)
{
    return in_flight_any(in_flight_read(&set->in_flight, ANY_BYTES));
}

/* Sums over all counters. */
uint64_t cache_set_events(const struct cache_set *set, enum event event);
uint64_t cache_set_failures(const struct cache_set *set, size_t status);

struct cached {
    size_t blocks;
    size_t block_bytes;
    size_t bytes; /* with the pages of streams */
};

struct cached cache_set_total(const struct cache_set *set);
size_t cache_set_resident_bytes(const struct cache_set *set);

#endif
