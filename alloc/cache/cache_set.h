/*
 * The cache set: all the caches of one heap.
 *
 * Its rosters only grow, so they are read without protection; the cache of a thread that has ended
 * goes to the next new one. They form a tree, in which hints (store/index.h) lead to the caches
 * that have a mark. So a walk costs in proportion to the caches that it meets.
 */
#ifndef ALLOC_CACHE_SET_H
#define ALLOC_CACHE_SET_H

#include "alloc/cache/cache.h"

enum mark {
    MARK_SEATED, /* the cache exists */
    MARK_ACTIVE, /* it may hold blocks (drain.h) */
    MARK_USED,   /* it has been open since its bins were last discarded */
    MARKS
};

enum {
    ROSTER_FANOUT = 32
};

/* Up to 64 caches, with a bit for each. */
struct roster {
    atom_u64 marked[MARKS];
    atom_u64 hints[MARKS]; /* a bit for each child that may have such a cache, or lead to one */
    struct cache *caches[WORD_BITS];
    struct roster *children[ROSTER_FANOUT];
    struct roster *parent;
    unsigned child_index; /* among its parent's children */
    struct roster *next;  /* in the order of creation; guarded by sync_lock() */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off readers' lines. */
struct cache_set {
    struct store *store;
    uintptr_t state;
    atom_u64 budget;        /* each cache takes it up when it next opens */
    size_t budget_max;      /* that the bins are laid out for */
    size_t slot;            /* thread.h */
    struct cache_set *next; /* thread.h */
    struct in_flight in_flight;
    _Alignas(CACHE_LINE) atom_u64 shortages; /* drain.c */
    atom_u64 holds;                          /* no cache opens while this is not 0 */
    struct roster first;
    struct roster *last;  /* guarded by sync_lock() */
    struct cache *unused; /* likewise: a stack, linked by `next_unused` */
    struct counters shared_counters;
    struct exchange exchange;
};

/* Only the holder of a cache's token changes its marks, once it is seated. */
void cache_mark(const struct cache *cache, enum mark mark);

static inline void cache_unmark(const struct cache *cache, enum mark mark)
{
    atom_and(&cache->roster->marked[mark], ~bit(cache->seat));
}

/* A walk over the caches that have a mark. It clears the hints that it finds stale. */
struct cache_walk {
    struct roster *roster;
    enum mark mark;
    uint64_t left;
};

struct cache_walk cache_walk_start(const struct cache_set *set, enum mark mark);
struct cache *cache_walk_next(struct cache_walk *walk);

#define FOR_EACH_MARKED_CACHE(cache, set, mark)                                                    \
    for (struct cache_walk walk_ = cache_walk_start(set, mark); walk_.roster;)                     \
        for (struct cache * (cache); ((cache) = cache_walk_next(&walk_));)
#define FOR_EACH_CACHE(cache, set) FOR_EACH_MARKED_CACHE (cache, set, MARK_SEATED)
#define FOR_EACH_ACTIVE_CACHE(cache, set) FOR_EACH_MARKED_CACHE (cache, set, MARK_ACTIVE)

/* Sets up a zeroed set. `state` is what its open caches will have as theirs (cache.h). */
void cache_set_init(struct cache_set *set, struct store *store, uintptr_t state, size_t budget,
                    size_t budget_max);

/* Frees the rosters of a set whose caches are gone. */
void cache_set_destroy(struct cache_set *set);

/* Returns a cache that has no user, or else a new one, or NULL. Needs sync_lock(). */
struct cache *cache_set_attach(struct cache_set *set, enum cache_user user);

/* Keeps a cache that its user has flushed, for the next user. Needs sync_lock(). */
void cache_set_disown(struct cache *cache);

/* Starts an op that uses the counters of `cache`, or the set's shared ones if that is NULL. */
static inline struct op cache_set_op(struct cache_set *set, struct cache *cache)
{
    return cache ? (struct op){&cache->counters, &set->in_flight, &cache->home, NULL, false}
                 : (struct op){&set->shared_counters, &set->in_flight, NULL, NULL, false};
}

/* Says that the heap is short of room, so that caches stay shut for a while once drained. */
static inline void cache_set_note_shortage(struct cache_set *set)
{
    if (atom_load(&set->shortages, RELAXED) % 2 == 0) {
        atom_or(&set->shortages, 1);
    }
}

/* False only if every cache is quiet. Pools, loans and long runs that are in flight count too. */
static inline bool cache_set_may_hold_blocks(const struct cache_set *set)
{
    return in_flight_any(in_flight_read(&set->in_flight, ANY_BYTES));
}

/* These two add up one counter over all caches and the set's shared counters. */
uint64_t cache_set_count(const struct cache_set *set, enum counter counter);
uint64_t cache_set_failures(const struct cache_set *set, size_t status);

/*
 * A figure that changes when blocks go back to the store. Of the caches after the first 64 it
 * reads only the active ones, so it may miss their frees, or change without one.
 */
uint64_t cache_set_returns(const struct cache_set *set);

struct cached {
    size_t blocks;
    size_t block_bytes;
    size_t bytes; /* with the pages of streams */
};

struct cached cache_set_total(const struct cache_set *set);
size_t cache_set_resident_bytes(const struct cache_set *set);

#endif
