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
#define TOKEN_OVERLAPPED ((uintptr_t)2) /* added by a thread whose push or pop met the holder */

/* Keeps the cache active. Its thread calls this if the state changed during a push or pop. */
void cache_note_overlap(struct cache *cache);

/* Empties the cache and makes it quiet, unless a drainer has it. For its thread, outside. */
void cache_flush(struct cache *cache);

/* Opens a quiet or drained cache for its thread. It fails as cache_enter() does. */
bool cache_reopen(struct cache *cache, struct op *op);

/* Takes the cache's thread inside. False while a drainer has it, or the heap is short of room. */
static inline bool cache_enter(struct cache *cache, struct op *op)
{
    expects(!op->in_cache);
    if (!cache_state_is(cache, cache->open_state) && !cache_reopen(cache, op)) {
        return false;
    }
    atom_store(&cache->busy, 1, RELAXED);
    cache_user_fence(cache->open_state); /* Pairs with the fence in cache_set_drain(). */
    op->in_cache = cache_state_is(cache, cache->open_state);
    if (unlikely(!op->in_cache)) {
        atom_store(&cache->busy, 0, RELEASE);
        op_count(op, COUNT_CACHE_BYPASSED);
    }
    return op->in_cache;
}

static inline void cache_leave(struct cache *cache, struct op *op)
{
    expects(op->in_cache);
    op->in_cache = false;
    /* Release: pairs with the acquire in cache_set_drain(), which then sees our bins. */
    atom_store(&cache->busy, 0, RELEASE);
}

/*
 * These two fences order against each other. The thread's is free, unless the set is CACHE_FENCED.
 * The drainer's returns false if the kernel refuses it.
 */
bool cache_set_drainer_fence(const struct cache_set *set);

static inline void cache_set_user_fence(const struct cache_set *set)
{
    cache_user_fence(set->state);
}

/* How long a drain waits, if its caller may block anyway. */
#define DRAIN_TIMEOUT (100 * MILLISECOND)

/*
 * Drains every cache, waiting up to `timeout` nanoseconds for threads that are inside theirs and
 * for other drainers. `own` is the caller's, or NULL; that one takes no fence.
 */
void cache_set_drain(struct cache_set *set, struct cache *own, uint64_t timeout, struct op *op);

/* Gives the memory of quiet caches' bins back to the system. */
void cache_set_discard(struct cache_set *set);

/* Whether a drainer has left blocks in some cache, and no thread is at work on it now. */
bool cache_set_has_strays(const struct cache_set *set);

#endif
