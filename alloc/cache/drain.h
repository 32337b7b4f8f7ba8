/*
 * Draining: how a cache's thread and a drainer, who empties it from outside, keep out of each
 * other's way. The cache's `state` says whose turn it is:
 *
 *   QUIET  --- its thread's slow path -->  open  --- a drainer --->  its token
 *     ^                                     ^                          |   |
 *     |                                     +--- its thread -- DRAINED <   |
 *     +------------------------ nothing was left, nor pushed meanwhile ----+
 *
 * A drainer puts its token in `state`, fences, and then reads `busy`. The cache's thread sets
 * `busy`, fences, and then reads `state`. So at least one sees the other. A thread that finds a
 * drainer at work goes to the store instead, and never waits.
 *
 * In every state but QUIET the cache is *active*: it may hold blocks, so it has a bit in its roster
 * and an in-flight section. Only the holder of a token changes that. Drains and searches pass over
 * quiet caches, so threads that sleep, or have ended, cost nothing.
 */
#ifndef ALLOC_DRAIN_H
#define ALLOC_DRAIN_H

#include "alloc/cache/cache_set.h"

/* Any aligned address on the caller's stack is a token: it is no heap's, and no other thread's. */
#define TOKEN_OVERLAPPED ((uintptr_t)2) /* added by an owner whose push or pop met the holder */

/* Puts a token in place of `key`, which is not one. False if the key has changed. */
bool cache_claim(struct cache *cache, uintptr_t state, uintptr_t token);

/* Ends a claim. Returns whether the cache is now quiet, for which it must have been `emptied`. */
bool cache_unclaim(struct cache *cache, uintptr_t token, bool emptied);

/* For an owner who finds the key changed in the middle of a push or pop: keeps the cache active. */
void cache_note_overlap(struct cache *cache);

/* For the owner, outside: empties the cache and makes it quiet, unless a drainer is there. */
void cache_flush(struct cache *cache);

bool cache_reopen(struct cache *cache, struct op *op);

/* The owner's way in. False while a drainer is there, or the heap is short of room. */
static inline bool cache_enter(struct cache *cache, struct op *op)
{
    if (!cache_state_is(cache, cache->open_state) && !cache_reopen(cache, op)) {
        return false;
    }
    atom_store(&cache->busy, 1, RELAXED);
    cache_owner_fence(cache->open_state); /* Pairs with the fence in cache_set_drain(). */
    op->in_cache = cache_state_is(cache, cache->open_state);
    if (unlikely(!op->in_cache)) {
        atom_store(&cache->busy, 0, RELEASE);
        op_count(op, COUNT_CACHE_BYPASSED);
    }
    return op->in_cache;
}

static inline void cache_leave(struct cache *cache, struct op *op)
{
    op->in_cache = false;
    /* Release: pairs with the acquire in cache_set_drain(), which then sees our bins. */
    atom_store(&cache->busy, 0, RELEASE);
}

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
