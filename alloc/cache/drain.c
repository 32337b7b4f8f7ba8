#include "alloc/cache/drain.h"

#include "atomics/backoff.h"

/* Claims the active caches. Returns how many; sets `contended` if it missed one. */
static size_t claim_all(struct cache_set *set, uintptr_t token, bool *contended)
{
    size_t claimed = 0;
    *contended = false;
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        uintptr_t state = atom_load(&cache->state, RELAXED);
        if ((state == set->state || state == CACHE_DRAINED) && cache_claim(cache, state, token)) {
            claimed++;
        } else {
            *contended = true;
        }
    }
    return claimed;
}

bool cache_set_drainer_fence(const struct cache_set *set)
{
    if (set->state & CACHE_FENCED) {
        sync_fence();
        return true;
    }
    return sync_heavy_fence();
}

/*
 * Drains the claimed caches whose owners are outside, and lets go of all of them: an owner that
 * was inside empties its cache itself when it reopens it. Returns whether they are all quiet.
 */
static bool drain_claimed(struct cache_set *set, uintptr_t token, struct op op)
{
    /* Pairs with the fences in cache_pop(), block_finish_push() and cache_enter(). */
    bool fenced = cache_set_drainer_fence(set);
    bool all = true;
    op.in_cache = true;
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        if ((atom_load(&cache->state, RELAXED) & ~TOKEN_OVERLAPPED) != token) {
            continue;
        }
        /* Acquire: pairs with the release in cache_leave(). */
        bool outside = fenced && !atom_load(&cache->busy, ACQUIRE);
        if (outside) {
            cache_drain(cache, &op);
        }
        op_count(&op, outside ? COUNT_CACHE_DRAINED : COUNT_CACHE_BUSY);
        all &= cache_unclaim(cache, token, outside);
    }
    return all;
}

void cache_set_drain(struct cache_set *set, struct cache *own, uint64_t timeout, struct op *op)
{
    expects(!op->in_cache);
    if (!cache_set_may_hold_blocks(set)) {
        return;
    }
    if (own) {
        cache_flush(own);
    }
    struct backoff backoff = {0};
    uintptr_t token = (uintptr_t)&backoff;
    bool contended;
    do {
        if (claim_all(set, token, &contended) != 0) {
            contended |= !drain_claimed(set, token, *op);
        }
    } while (contended && backoff_pause(&backoff, timeout));
}

void cache_set_discard(struct cache_set *set)
{
    uintptr_t token = (uintptr_t)&set;
    FOR_EACH_MARKED_CACHE (cache, set, MARK_USED) {
        if (cache_claim(cache, CACHE_QUIET, token)) {
            cache_unmark(cache, MARK_USED);
            cache_discard(cache);
            cache_unclaim(cache, token, true);
        }
    }
}

bool cache_set_has_strays(const struct cache_set *set)
{
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        if (atom_load(&cache->state, SEQ_CST) == CACHE_DRAINED &&
            !atom_load(&cache->busy, SEQ_CST)) {
            return true;
        }
    }
    return false;
}
