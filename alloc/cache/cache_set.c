#include "alloc/cache/cache_set.h"

#include "atomics/backoff.h"

void cache_set_init(struct cache_set *set, struct store *store, uintptr_t key, size_t budget)
{
    set->store = store;
    set->key = sync_heavy_fence_enable() ? key : key | KEY_FENCED;
    set->budget = budget;
    set->shared_ledger.shared = true;
}

struct cache *cache_set_adopt(struct cache_set *set)
{
    FOR_EACH_CACHE (cache, set) {
        if (!cache->owned) {
            cache->owned = true;
            return cache;
        }
    }
    struct cache *cache = cache_create(set->store, set->key, set->budget);
    if (cache) {
        cache->owned = true;
        cache->next = atom_load(&set->first, RELAXED);
        atom_store(&set->first, cache, SEQ_CST);
    }
    return cache;
}

static bool is_shut(const struct cache *cache)
{
    /* Acquire: pairs with the release in set_capacity(). */
    return atom_load(&cache->granted_bytes, ACQUIRE) == 0;
}

/* Revokes the caches that may hold blocks. Returns false if another taker has one of them. */
static bool revoke_all(struct cache_set *set, uintptr_t token, size_t *revoked,
                       struct transit *transit)
{
    bool all = true;
    FOR_EACH_CACHE (cache, set) {
        if (is_shut(cache)) {
            continue;
        }
        transit_open(transit);
        uintptr_t open = set->key;
        if (atom_cas(&cache->key, &open, token)) {
            ++*revoked;
        } else {
            all = false;
        }
    }
    return all;
}

static bool fence_owners(const struct cache_set *set)
{
    if (set->key & KEY_FENCED) {
        sync_fence(); /* Pairs with the fence in cache_enter(). */
        return true;
    }
    return sync_heavy_fence(); /* Pairs with the light fence in cache_enter_fast(). */
}

/* Empties and reopens the revoked caches whose owners are outside. Returns how many. */
static size_t empty_idle(struct cache_set *set, uintptr_t token, struct transit *transit)
{
    size_t emptied = 0;
    FOR_EACH_CACHE (cache, set) {
        if (atom_load(&cache->key, RELAXED) != token) {
            continue;
        }
        /* Acquire: pairs with the release in cache_leave(). */
        if (atom_load(&cache->busy, ACQUIRE)) {
            transit_note(transit, EVENT_CACHE_BUSY);
            continue;
        }
        cache_empty(cache, transit);
        /* Release: pairs with the acquire in cache_enter_fast(). */
        atom_store(&cache->key, set->key, RELEASE);
        transit_note(transit, EVENT_CACHE_EMPTIED);
        emptied++;
    }
    return emptied;
}

static void reopen_rest(struct cache_set *set, uintptr_t token)
{
    FOR_EACH_CACHE (cache, set) {
        if (atom_load(&cache->key, RELAXED) == token) {
            /* Release: hands on what the previous taker did, as in empty_idle(). */
            atom_store(&cache->key, set->key, RELEASE);
        }
    }
}

bool cache_set_empty(struct cache_set *set, uint64_t patience, struct transit *transit)
{
    /* An address on our stack is no heap's and no other taker's. */
    struct backoff backoff = {0};
    uintptr_t token = (uintptr_t)&backoff;

    size_t revoked = 0;
    bool all = revoke_all(set, token, &revoked, transit);
    if (revoked != 0 && fence_owners(set)) {
        do {
            revoked -= empty_idle(set, token, transit);
        } while (revoked != 0 && backoff_pause(&backoff, patience));
    }
    if (revoked != 0) {
        reopen_rest(set, token);
    }
    transit_close(transit);
    return all && revoked == 0;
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
        if (is_shut(cache)) {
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
