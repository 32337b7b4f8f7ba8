#include "alloc/cache/cache_set.h"

#include "alloc/base/vm.h"
#include "alloc/cache/state.h"
#include "atomics/backoff.h"

static uint64_t members(const struct cache_walk *walk)
{
    return atom_load(walk->active_only ? &walk->roster->active : &walk->roster->seated, SEQ_CST);
}

struct cache_walk cache_walk_start(const struct cache_set *set, bool active_only)
{
    struct cache_walk walk = {&set->first, active_only, 0};
    walk.left = members(&walk);
    return walk;
}

struct cache *cache_walk_next(struct cache_walk *walk)
{
    while (walk->left == 0) {
        walk->roster = atom_load(&walk->roster->next, SEQ_CST);
        if (!walk->roster) {
            return NULL;
        }
        walk->left = members(walk);
    }
    struct cache *cache = walk->roster->caches[first_bit(walk->left)];
    walk->left &= walk->left - 1;
    return cache;
}

void cache_set_init(struct cache_set *set, struct store *store, uintptr_t key, size_t budget)
{
    set->store = store;
    set->key = !(key & KEY_FENCED) && sync_heavy_fence_enable() ? key : key | KEY_FENCED;
    set->budget = budget;
    set->shared_counters.shared = true;
}

void cache_set_destroy(struct cache_set *set)
{
    for (struct roster *roster = atom_load(&set->first.next, RELAXED), *next; roster;
         roster = next) {
        next = atom_load(&roster->next, RELAXED);
        vm_release(roster, sizeof *roster);
    }
}

/* Relaxed loads: rosters are written only under sync_lock(). */
static struct roster *roster_with_a_seat(struct cache_set *set)
{
    struct roster *roster = &set->first;
    while (roster && atom_load(&roster->seated, RELAXED) == UINT64_MAX) {
        if (!atom_load(&roster->next, RELAXED)) {
            atom_store(&roster->next, vm_reserve(sizeof *roster), SEQ_CST);
        }
        roster = atom_load(&roster->next, RELAXED);
    }
    return roster;
}

struct cache *cache_set_adopt(struct cache_set *set, enum owner owner)
{
    expects(sync_is_locked());
    FOR_EACH_CACHE (cache, set) {
        if (cache->owner == OWNER_NONE) {
            cache->owner = (uint8_t)owner;
            return cache;
        }
    }
    struct roster *roster = roster_with_a_seat(set);
    struct cache *cache =
        roster ? cache_create(set->store, &set->exchange, set->key, set->budget) : NULL;
    if (cache) {
        cache->owner = (uint8_t)owner;
        cache->set = set;
        cache->roster = roster;
        cache->seat = first_bit(~atom_load(&roster->seated, RELAXED));
        roster->caches[cache->seat] = cache;
        atom_or(&roster->seated, bit(cache->seat));
    }
    return cache;
}

/* Claims the active caches. Returns how many; sets `contended` if it missed one. */
static size_t claim_all(struct cache_set *set, uintptr_t token, bool *contended)
{
    size_t claimed = 0;
    *contended = false;
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        uintptr_t key = atom_load(&cache->key, RELAXED);
        if ((key == set->key || key == KEY_DRAINED) && cache_claim(cache, key, token)) {
            claimed++;
        } else {
            *contended = true;
        }
    }
    return claimed;
}

bool cache_set_drainer_fence(const struct cache_set *set)
{
    if (set->key & KEY_FENCED) {
        sync_fence();
        return true;
    }
    return sync_heavy_fence();
}

/*
 * Drains the claimed caches whose owners are outside, and lets go of all of them: an owner that
 * was inside empties its cache itself when it reopens it. Returns whether they are all quiet.
 */
static bool drain_claimed(struct cache_set *set, uintptr_t token, struct call call)
{
    /* Pairs with the fences in cache_pop(), block_finish_push() and cache_enter(). */
    bool fenced = cache_set_drainer_fence(set);
    bool all = true;
    call.in_cache = true;
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        if ((atom_load(&cache->key, RELAXED) & ~TOKEN_OVERLAPPED) != token) {
            continue;
        }
        /* Acquire: pairs with the release in cache_leave(). */
        bool outside = fenced && !atom_load(&cache->busy, ACQUIRE);
        if (outside) {
            cache_drain(cache, &call);
        }
        call_note(&call, outside ? EVENT_CACHE_DRAINED : EVENT_CACHE_BUSY);
        all &= cache_unclaim(cache, token, outside);
    }
    return all;
}

void cache_set_drain(struct cache_set *set, struct cache *own, uint64_t timeout, struct call *call)
{
    expects(!call->in_cache);
    if (!in_flight_any(cache_set_in_flight(set))) {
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
            contended |= !drain_claimed(set, token, *call);
        }
    } while (contended && backoff_pause(&backoff, timeout));
}

void cache_set_discard(struct cache_set *set)
{
    uintptr_t token = (uintptr_t)&set;
    FOR_EACH_CACHE (cache, set) {
        if (atom_load(&cache->used, RELAXED) && cache_claim(cache, KEY_QUIET, token)) {
            atom_store(&cache->used, 0, RELAXED);
            cache_discard(cache);
            cache_unclaim(cache, token, true);
        }
    }
}

bool cache_set_has_strays(const struct cache_set *set)
{
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        if (atom_load(&cache->key, SEQ_CST) == KEY_DRAINED && !atom_load(&cache->busy, SEQ_CST)) {
            return true;
        }
    }
    return false;
}

uint64_t cache_set_events(const struct cache_set *set, enum event event)
{
    uint64_t sum = atom_load(&set->shared_counters.events[event], RELAXED);
    FOR_EACH_CACHE (cache, set) {
        sum += atom_load(&cache->counters.events[event], RELAXED);
    }
    return sum;
}

uint64_t cache_set_failures(const struct cache_set *set, size_t status)
{
    uint64_t sum = atom_load(&set->shared_counters.failures[status], RELAXED);
    FOR_EACH_CACHE (cache, set) {
        sum += atom_load(&cache->counters.failures[status], RELAXED);
    }
    return sum;
}

struct cached cache_set_total(const struct cache_set *set)
{
    struct cached total = {0};
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
            size_t count = cache_count(cache, size_class);
            total.blocks += count;
            total.block_bytes += count * class_size(size_class);
        }
        total.bytes += stream_bytes(&cache->stream);
    }
    for (unsigned size_class = 1; size_class < EXCHANGE_CLASS_END; size_class++) {
        for (size_t i = 0; i < EXCHANGE_TRAYS; i++) {
            size_t count = tray_count(&set->exchange.trays[size_class][i]);
            total.blocks += count;
            total.block_bytes += count * class_size(size_class);
        }
    }
    total.bytes += total.block_bytes;
    return total;
}

size_t cache_set_resident_bytes(const struct cache_set *set)
{
    size_t bytes = 0;
    FOR_EACH_CACHE (cache, set) {
        bytes += vm_resident(cache, cache->mapped_bytes);
    }
    return bytes;
}
