/*
 * The cache set: all the caches of one heap, and how one thread drains another's.
 *
 * The list only grows, so it is read without protection; the cache of a thread that has ended goes
 * to the next new one. To drain a cache, a thread revokes its key, fences, and finds `busy` clear.
 * Owner and taker each write their own word before reading the other's, so at least one sees the
 * other. An owner that finds a taker at work goes around its cache and never waits.
 */
#ifndef ALLOC_CACHE_SET_H
#define ALLOC_CACHE_SET_H

#include "alloc/cache/cache.h"

struct cache_set {
    _Atomic(struct cache *) first;
    struct store *store;
    uintptr_t key;
    size_t budget;
    size_t slot;            /* thread.h */
    struct cache_set *next; /* thread.h */
    struct ledger shared_ledger;
};

#define FOR_EACH_CACHE(cache, set)                                                                 \
    for (struct cache * (cache) = atom_load(&(set)->first, SEQ_CST); (cache);                      \
         (cache) = (cache)->next)

/* For a zeroed set. The fast paths will know its caches by `key`, unless it is KEY_FENCED. */
void cache_set_init(struct cache_set *set, struct store *store, uintptr_t key, size_t budget);

/* A cache that had no owner, or a new one, or NULL. Needs sync_lock(). */
struct cache *cache_set_adopt(struct cache_set *set, enum owner owner);

/* Two fences that order against each other. The owner's is free, unless the key is KEY_FENCED. */
bool cache_set_taker_fence(const struct cache_set *set);

static inline void cache_set_owner_fence(const struct cache_set *set)
{
    cache_owner_fence(set->key);
}

/* For callers that may block anyway. */
#define DRAIN_PATIENCE (100 * MILLISECOND)

/*
 * Drains every cache, waiting up to `patience` nanoseconds for owners that are inside theirs and
 * for other takers. The caller must not be inside its own.
 */
void cache_set_drain(struct cache_set *set, uint64_t patience, struct transit *transit);

/* Whether no cache holds a block or can take one in without opening a transit. */
bool cache_set_is_shut(const struct cache_set *set);

/* Whether a taker has left blocks in some cache, and neither owner nor taker is there now. */
bool cache_set_has_strays(const struct cache_set *set);

/* The sum of `transits` over all ledgers. */
uint64_t cache_set_transits(const struct cache_set *set);

uint64_t cache_set_events(const struct cache_set *set, enum event event);

struct cached {
    size_t blocks;
    size_t bytes;
    size_t metadata_bytes;
};

struct cached cache_set_total(const struct cache_set *set);

#endif
