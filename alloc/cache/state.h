/*
 * The states of a cache, which its key holds, and how the owner and a drainer get in.
 *
 *   QUIET  --- the owner's slow path --->  open  --- a drainer --->  its token
 *     ^                                     ^                          |   |
 *     |                                     +--- the owner --- DRAINED <   |
 *     +------------------------ nothing was left, nor pushed meanwhile ----+
 *
 * In every state but QUIET the cache is *active*: it may hold blocks, so it has a bit in its roster
 * and an in-flight section. Only the holder of a token changes that. Walks and proofs pass over
 * quiet caches, so threads that sleep, or have ended, cost nothing.
 */
#ifndef ALLOC_STATE_H
#define ALLOC_STATE_H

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

#endif
