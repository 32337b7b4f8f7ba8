/*
 * Draining: how one thread empties another's cache.
 *
 * It claims the key, fences, and finds `busy` clear. Owner and drainer each write their own word
 * before reading the other's, so at least one sees the other. An owner that finds a drainer at work
 * goes around its cache and never waits.
 */
#ifndef ALLOC_DRAIN_H
#define ALLOC_DRAIN_H

#include "alloc/cache/state.h"

/* Two fences that order against each other. The owner's is free, unless the key is CACHE_FENCED. */
bool cache_set_drainer_fence(const struct cache_set *set);

static inline void cache_set_owner_fence(const struct cache_set *set)
{
    cache_owner_fence(set->state);
}

/* For callers that may block anyway. */
#define DRAIN_TIMEOUT (100 * MILLISECOND)

/*
 * Drains every cache, waiting up to `timeout` nanoseconds for owners that are inside theirs and for
 * other drainers. `own` is the caller's, or NULL; that one takes no fence.
 */
void cache_set_drain(struct cache_set *set, struct cache *own, uint64_t timeout, struct op *op);

/* Gives the memory of quiet caches' bins back to the system. */
void cache_set_discard(struct cache_set *set);

/* Whether a drainer has left blocks in some cache, and neither owner nor drainer is there now. */
bool cache_set_has_strays(const struct cache_set *set);

#endif
