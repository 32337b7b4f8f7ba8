#include "alloc/cache/cache_set.h"

#include "alloc/base/vm.h"

void cache_mark(const struct cache *cache, enum mark mark)
{
    atom_or(&cache->roster->marked[mark], bit(cache->seat));
    /* Always go on to the top: whoever set a hint before us may be frozen just above it. */
    for (const struct roster *roster = cache->roster; roster->parent; roster = roster->parent) {
        hint_set(&roster->parent->hints[mark], bit(roster->child_index));
    }
}

static uint32_t hinted_children(const struct roster *roster, enum mark mark)
{
    return (uint32_t)atom_load(&roster->hints[mark], SEQ_CST);
}

static bool leads_nowhere(const struct roster *roster, enum mark mark)
{
    return atom_load(&roster->marked[mark], SEQ_CST) == 0 && hinted_children(roster, mark) == 0;
}

/* The next hinted roster, parents before their children, or NULL. */
static struct roster *roster_after(const struct roster *roster, enum mark mark)
{
    uint64_t children = hinted_children(roster, mark);
    for (; children == 0 && roster->parent; roster = roster->parent) {
        atom_u64 *hints = &roster->parent->hints[mark];
        uint64_t flagged =
            leads_nowhere(roster, mark) ? hint_flag(hints, bit(roster->child_index)) : 0;
        if (flagged && leads_nowhere(roster, mark)) {
            hint_clear(hints, flagged, bit(roster->child_index));
        }
        children = hinted_children(roster->parent, mark) & ~low_bits(roster->child_index + 1);
    }
    return children != 0 ? roster->children[first_bit(children)] : NULL;
}

struct cache_walk cache_walk_start(const struct cache_set *set, enum mark mark)
{
    return (struct cache_walk){(struct roster *)&set->first, mark,
                               atom_load(&set->first.marked[mark], SEQ_CST)};
}

struct cache *cache_walk_next(struct cache_walk *walk)
{
    while (walk->left == 0) {
        walk->roster = roster_after(walk->roster, walk->mark);
        if (!walk->roster) {
            return NULL;
        }
        walk->left = atom_load(&walk->roster->marked[walk->mark], SEQ_CST);
    }
    struct cache *cache = walk->roster->caches[first_bit(walk->left)];
    walk->left &= walk->left - 1;
    return cache;
}

void cache_set_init(struct cache_set *set, struct store *store, uintptr_t state, size_t budget,
                    size_t budget_max)
{
    set->store = store;
    set->state =
        !(state & CACHE_FENCED) && sync_heavy_fence_enable() ? state : state | CACHE_FENCED;
    atomic_init(&set->budget, budget);
    set->budget_max = budget_max;
    set->last = &set->first;
    set->shared_counters.shared = true;
}

void cache_set_destroy(struct cache_set *set)
{
    for (struct roster *roster = set->first.next, *next; roster; roster = next) {
        next = roster->next;
        vm_release(roster, sizeof *roster);
    }
}

/* Relaxed: seats are taken only under sync_lock(). */
static uint64_t vacant_seats(const struct roster *roster)
{
    return ~atom_load(&roster->marked[MARK_SEATED], RELAXED);
}

/* The tree fills level by level. Walks come to a roster only once a cache in it has a mark. */
static bool add_roster(struct cache_set *set)
{
    struct roster *last = set->last;
    struct roster *roster = vm_reserve(sizeof *roster);
    if (!roster) {
        return false;
    }
    if (last->parent) {
        roster->child_index = (last->child_index + 1) % ROSTER_FANOUT;
        roster->parent = roster->child_index != 0 ? last->parent : last->parent->next;
    } else {
        roster->parent = last;
    }
    set->last = last->next = roster->parent->children[roster->child_index] = roster;
    return true;
}

static struct cache *add_cache(struct cache_set *set)
{
    expects(sync_is_locked());
    if (vacant_seats(set->last) == 0 && !add_roster(set)) {
        return NULL;
    }
    struct cache *cache = cache_create(set->store, set->state, set->budget_max);
    if (cache) {
        cache_take_budget(cache, &set->exchange, atom_load(&set->budget, SEQ_CST));
        cache->set = set;
        cache->roster = set->last;
        cache->seat = first_bit(vacant_seats(set->last));
        set->last->caches[cache->seat] = cache;
        cache_mark(cache, MARK_SEATED);
    }
    return cache;
}

struct cache *cache_set_attach(struct cache_set *set, enum cache_user user)
{
    expects(sync_is_locked());
    struct cache *cache = set->unused ? set->unused : add_cache(set);
    if (cache) {
        set->unused = cache->next_unused;
        cache->user = (uint8_t)user;
    }
    return cache;
}

void cache_set_disown(struct cache *cache)
{
    expects(sync_is_locked());
    /* A handle that is destroyed twice must not go to two users. */
    if (cache->user != USER_NONE) {
        cache->user = USER_NONE;
        cache->next_unused = cache->set->unused;
        cache->set->unused = cache;
    }
}

uint64_t cache_set_count(const struct cache_set *set, enum counter counter)
{
    expects(counter < COUNTERS);
    uint64_t sum = atom_load(&set->shared_counters.counts[counter], RELAXED);
    FOR_EACH_CACHE (cache, set) {
        sum += atom_load(&cache->counters.counts[counter], RELAXED);
    }
    return sum;
}

uint64_t cache_set_failures(const struct cache_set *set, size_t status)
{
    expects(status < STATUS_COUNT);
    uint64_t sum = atom_load(&set->shared_counters.failures[status], RELAXED);
    FOR_EACH_CACHE (cache, set) {
        sum += atom_load(&cache->counters.failures[status], RELAXED);
    }
    return sum;
}

static uint64_t returns_in(const struct counters *counters)
{
    return atom_load(&counters->counts[COUNT_SPILL], RELAXED) +
           atom_load(&counters->counts[COUNT_UNCACHED_FREE], RELAXED);
}

uint64_t cache_set_returns(const struct cache_set *set)
{
    uint64_t sum = returns_in(&set->shared_counters);
    for (uint64_t left = atom_load(&set->first.marked[MARK_SEATED], SEQ_CST); left != 0;
         left &= left - 1) {
        sum += returns_in(&set->first.caches[first_bit(left)]->counters);
    }
    FOR_EACH_ACTIVE_CACHE (cache, set) {
        sum += cache->roster != &set->first ? returns_in(&cache->counters) : 0;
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
            total.block_bytes += count * class_size(&set->store->map.classes, size_class);
        }
        total.bytes += stream_bytes(&cache->stream);
    }
    for (unsigned size_class = 1; size_class < EXCHANGE_CLASS_END; size_class++) {
        for (size_t i = 0; i < EXCHANGE_TRAYS; i++) {
            size_t count = tray_count(&set->exchange.trays[size_class][i]);
            total.blocks += count;
            total.block_bytes += count * class_size(&set->store->map.classes, size_class);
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
