#include "alloc/cache/cache_set.h"

#include "atomics/backoff.h"

void cache_set_init(struct cache_set *set, struct store *store, uintptr_t key, size_t budget)
{
    set->store = store;
    set->key = !(key & KEY_FENCED) && sync_heavy_fence_enable() ? key : key | KEY_FENCED;
    set->budget = budget;
    set->shared_ledger.shared = true;
}

struct cache *cache_set_adopt(struct cache_set *set, enum owner owner)
{
    FOR_EACH_CACHE (cache, set) {
        if (cache->owner == OWNER_NONE) {
            cache->owner = (uint8_t)owner;
            return cache;
        }
    }
    struct cache *cache = cache_create(set->store, set->key, set->budget);
    if (cache) {
        cache->owner = (uint8_t)owner;
        cache->next = atom_load(&set->first, RELAXED);
        atom_store(&set->first, cache, SEQ_CST);
    }
    return cache;
}

static bool has_capacity(const struct cache *cache)
{
    /* Acquire: pairs with the release in set_capacity(). */
    return atom_load(&cache->granted_bytes, ACQUIRE) != 0;
}

static bool is_shut(const struct cache *cache)
{
    if (!has_capacity(cache)) {
        return true;
    }
    if (atom_load(&cache->key, SEQ_CST) != KEY_DRAINED) {
        return false;
    }
    /* A push that was under way may have landed since, or the taker may have given up. */
    for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
        if (cache_count(cache, size_class) != 0) {
            return false;
        }
    }
    return true;
}

/* Revokes the caches that may hold blocks. Returns how many; sets `contended` if it missed one. */
static size_t revoke_all(struct cache_set *set, uintptr_t token, bool *contended,
                         struct transit *transit)
{
    size_t revoked = 0;
    *contended = false;
    FOR_EACH_CACHE (cache, set) {
        if (is_shut(cache)) {
            continue;
        }
        transit_open(transit);
        uintptr_t key = atom_load(&cache->key, RELAXED);
        if ((key == set->key || key == KEY_DRAINED) && atom_cas(&cache->key, &key, token)) {
            revoked++;
        } else {
            *contended = true;
        }
    }
    return revoked;
}

bool cache_set_taker_fence(const struct cache_set *set)
{
    if (set->key & KEY_FENCED) {
        sync_fence();
        return true;
    }
    return sync_heavy_fence();
}

/*
 * Drains the revoked caches whose owners are outside, and lets go of all of them: an owner that
 * was inside empties its cache itself on its next call. Returns whether it drained them all.
 */
static bool drain_revoked(struct cache_set *set, uintptr_t token, struct transit *transit)
{
    /* Pairs with the fences in cache_pop() and cache_enter(). */
    bool fenced = cache_set_taker_fence(set);
    bool all = true;
    FOR_EACH_CACHE (cache, set) {
        if (atom_load(&cache->key, RELAXED) != token) {
            continue;
        }
        /* Acquire: pairs with the release in cache_leave(). */
        if (fenced && !atom_load(&cache->busy, ACQUIRE)) {
            cache_drain(cache, transit);
            transit_note(transit, EVENT_CACHE_DRAINED);
        } else {
            all = false;
            transit_note(transit, EVENT_CACHE_BUSY);
        }
        /* Release: pairs with the next CAS on the key, the owner's or a taker's. */
        atom_store(&cache->key, KEY_DRAINED, RELEASE);
    }
    return all;
}

void cache_set_drain(struct cache_set *set, uint64_t patience, struct transit *transit)
{
    /* An address on our stack is no heap's and no other taker's. */
    struct backoff backoff = {0};
    uintptr_t token = (uintptr_t)&backoff;

    bool contended;
    do {
        if (revoke_all(set, token, &contended, transit) != 0) {
            contended |= !drain_revoked(set, token, transit);
        }
        transit_close(transit);
    } while (contended && backoff_pause(&backoff, patience));
}

bool cache_set_is_shut(const struct cache_set *set)
{
    FOR_EACH_CACHE (cache, set) {
        if (!is_shut(cache)) {
            return false;
        }
    }
    return true;
}

bool cache_set_has_strays(const struct cache_set *set)
{
    FOR_EACH_CACHE (cache, set) {
        if (atom_load(&cache->key, SEQ_CST) == KEY_DRAINED && !atom_load(&cache->busy, SEQ_CST) &&
            !is_shut(cache)) {
            return true;
        }
    }
    return false;
}

uint64_t cache_set_transits(const struct cache_set *set)
{
    uint64_t sum = atom_load(&set->shared_ledger.transits, SEQ_CST);
    FOR_EACH_CACHE (cache, set) {
        sum += atom_load(&cache->ledger.transits, SEQ_CST);
    }
    return sum;
}

uint64_t cache_set_events(const struct cache_set *set, enum event event)
{
    uint64_t sum = atom_load(&set->shared_ledger.events[event], RELAXED);
    FOR_EACH_CACHE (cache, set) {
        sum += atom_load(&cache->ledger.events[event], RELAXED);
    }
    return sum;
}

struct cached cache_set_total(const struct cache_set *set)
{
    struct cached total = {0};
    FOR_EACH_CACHE (cache, set) {
        total.metadata_bytes += sizeof *cache;
        if (!has_capacity(cache)) {
            continue;
        }
        for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
            size_t count = cache_count(cache, size_class);
            total.blocks += count;
            total.bytes += count * class_size(size_class);
        }
    }
    total.metadata_bytes += total.blocks * sizeof(struct entry);
    return total;
}
