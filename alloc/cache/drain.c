#include "alloc/cache/drain.h"

/* After a shortage, a cache stays shut until its thread has made this many calls without one. */
enum {
    SHUT_CALLS = 256
};

/* Replaces `state`, which is not a token, with `token`. False if the state has changed. */
static bool cache_claim(struct cache *cache, uintptr_t state, uintptr_t token)
{
    expects(token % sizeof(void *) == 0 && token != cache->open_state);
    bool was_quiet = state == CACHE_QUIET;
    /* The section goes first: a thread whose late push meets the token relies on its being open. */
    if (was_quiet) {
        in_flight_add(in_flight_word(&cache->set->in_flight, ANY_BYTES));
    }
    bool claimed = atom_cas(&cache->state, &state, token);
    if (was_quiet && claimed) {
        cache_mark(cache, MARK_ACTIVE);
    } else if (was_quiet) {
        in_flight_remove(in_flight_word(&cache->set->in_flight, ANY_BYTES));
    }
    return claimed;
}

/* Ends a claim. Returns whether the cache is now quiet, for which it must have been `emptied`. */
static bool cache_unclaim(struct cache *cache, uintptr_t token, bool emptied)
{
    expects((atom_load(&cache->state, RELAXED) & ~TOKEN_OVERLAPPED) == token);
    if (emptied) {
        /* The bit goes first: once the cache is quiet, the next to claim it sets the bit. */
        cache_unmark(cache, MARK_ACTIVE);
        if (atom_cas(&cache->state, &token, CACHE_QUIET)) {
            in_flight_remove(in_flight_word(&cache->set->in_flight, ANY_BYTES));
            return true;
        }
        cache_mark(cache, MARK_ACTIVE);
    }
    /* Release: pairs with the CAS in cache_claim(). */
    atom_store(&cache->state, CACHE_DRAINED, RELEASE);
    return false;
}

void cache_note_overlap(struct cache *cache)
{
    cache->overlapped = false;
    for (uintptr_t state; (state = atom_load(&cache->state, SEQ_CST)) != CACHE_DRAINED;) {
        if (state != CACHE_QUIET && atom_cas(&cache->state, &state, state | TOKEN_OVERLAPPED)) {
            return;
        }
        if (state == CACHE_QUIET && cache_claim(cache, state, (uintptr_t)&state)) {
            cache_unclaim(cache, (uintptr_t)&state, false);
            return;
        }
    }
}

/* The caller is the cache's thread, and holds its token. */
static void empty_own_cache(struct cache *cache)
{
    struct op op = cache_set_op(cache->set, cache);
    op.in_cache = true;
    cache_empty(cache, &op);
}

void cache_flush(struct cache *cache)
{
    expects(!atom_load(&cache->busy, RELAXED));
    uintptr_t state = atom_load(&cache->state, SEQ_CST);
    uintptr_t token = (uintptr_t)&state;
    if ((state == cache->open_state || state == CACHE_DRAINED) &&
        cache_claim(cache, state, token)) {
        empty_own_cache(cache);
        cache_unclaim(cache, token, true);
    }
}

/*
 * Whether a recent shortage keeps the cache shut; each call counts down. The set's `shortages` is
 * odd if there has been one since any cache's thread last looked.
 */
static bool stays_shut(struct cache *cache)
{
    if (cache->shut_calls != 0) {
        cache->shut_calls--;
        return true;
    }
    uint64_t shortages = atom_load(&cache->set->shortages, RELAXED);
    if (shortages == cache->shortages_seen) {
        return false;
    }
    cache->shortages_seen = round_up(shortages, 2);
    cache->shut_calls = SHUT_CALLS;
    if (shortages % 2 != 0) {
        atom_cas(&cache->set->shortages, &shortages, shortages + 1);
    }
    return true;
}

bool cache_reopen(struct cache *cache, struct op *op)
{
    if (cache->budget == 0 || stays_shut(cache) || !atom_equals(&cache->set->holds, 0)) {
        return false;
    }
    uintptr_t state = atom_load(&cache->state, RELAXED);
    if ((state != CACHE_QUIET && state != CACHE_DRAINED) ||
        !cache_claim(cache, state, (uintptr_t)&state)) {
        op_count(op, COUNT_CACHE_BYPASSED);
        return false;
    }
    empty_own_cache(cache);
    cache_take_budget(cache, &cache->set->exchange, atom_load(&cache->set->budget, SEQ_CST));
    /* Relaxed: the token orders this after every change to the mark. */
    if (!(atom_load(&cache->roster->marked[MARK_USED], RELAXED) & bit(cache->seat))) {
        cache_mark(cache, MARK_USED);
    }
    /* A thread that has taken a hold meanwhile may have passed over this cache, for its token. */
    atom_store(&cache->state, cache->open_state, SEQ_CST);
    if (atom_load(&cache->set->holds, SEQ_CST) != 0) {
        cache_flush(cache);
        return false;
    }
    return true;
}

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
 * Drains the claimed caches whose threads are outside, and ends every claim. A thread that was
 * inside empties its cache itself when it reopens it. Returns whether the caches are all quiet.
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
