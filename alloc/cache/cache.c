#include "alloc/cache/cache.h"

#include "alloc/base/vm.h"

#define BIN_BYTES_MAX (8 * MIB)

enum {
    BIN_BLOCKS_MAX = 32768,
    BIN_BLOCKS_MIN = 16, /* the depth that even the largest classes can reach */
    BIN_GAP = 5, /* entries between bins: one zero, and enough to spread them over cache sets */
    REFUSALS_PER_SHRINK = 32,
    LARGE_CLASSES = CLASS_END - CLASS_SHARED_END,
};

static size_t max_capacity(unsigned size_class, size_t budget)
{
    size_t size = class_size(size_class);
    size_t blocks = min_size(max_size(BIN_BYTES_MAX / size, BIN_BLOCKS_MIN), BIN_BLOCKS_MAX);
    return min_size(blocks, budget / size);
}

/* Where a bin starts, in entries behind the struct. */
static size_t next_floor(size_t floor, unsigned size_class, size_t budget)
{
    return floor + (size_class == CLASS_NONE ? 0 : max_capacity(size_class, budget)) + BIN_GAP;
}

static void fill_class_table(uint8_t *table, size_t length, size_t step)
{
    for (size_t index = 0; index < length; index++) {
        table[index] = (uint8_t)class_of_size(max_size(index * step, 1));
    }
}

struct cache *cache_create(struct store *store, uintptr_t key, size_t budget)
{
    size_t floors[CLASS_END + 1] = {BIN_GAP};
    for (unsigned size_class = 0; size_class < CLASS_END; size_class++) {
        floors[size_class + 1] = next_floor(floors[size_class], size_class, budget);
    }
    size_t bytes = sizeof(struct cache) + floors[CLASS_END] * sizeof(struct entry);
    struct cache *cache = vm_reserve(bytes);
    if (!cache) {
        return NULL;
    }
    struct entry *entries = (struct entry *)round_up((uintptr_t)(cache + 1), sizeof *entries);
    for (unsigned size_class = 0; size_class < CLASS_END; size_class++) {
        cache->floors[size_class] = cache->ceilings[size_class] = entries + floors[size_class];
        atomic_init(&cache->tops[size_class], cache->floors[size_class]);
    }
    fill_class_table(cache->small_classes, sizeof cache->small_classes, BLOCK_MIN);
    fill_class_table(cache->large_classes, sizeof cache->large_classes, PAGE_BYTES);
    atomic_init(&cache->key, key);
    cache->open_key = key;
    cache->store = store;
    cache->budget = budget;
    cache->mapped_bytes = bytes;
    return cache;
}

void cache_destroy(struct cache *cache)
{
    vm_release(cache, cache->mapped_bytes);
}

void cache_close(struct cache *cache)
{
    atom_store(&cache->key, KEY_CLOSED, SEQ_CST);
    vm_discard(cache + 1, cache->mapped_bytes - sizeof *cache);
}

bool cache_enter(struct cache *cache, struct transit *transit)
{
    atom_store(&cache->busy, 1, RELAXED);
    cache_owner_fence(cache->open_key); /* Pairs with the fence in cache_set_drain(). */
    uintptr_t key = atom_load(&cache->key, RELAXED);
    if (key == cache->open_key) {
        return true;
    }
    if (key == KEY_DRAINED) {
        transit_open(transit);
        if (atom_cas(&cache->key, &key, cache->open_key)) {
            cache_empty(cache, transit);
            return true;
        }
    }
    cache_leave(cache);
    transit_note(transit, EVENT_CACHE_BYPASSED);
    return false;
}

static size_t capacity_of(const struct cache *cache, unsigned size_class)
{
    return (size_t)(cache->ceilings[size_class] - cache->floors[size_class]);
}

static void set_capacity(struct cache *cache, unsigned size_class, size_t capacity,
                         struct transit *transit)
{
    size_t change = (capacity - capacity_of(cache, size_class)) * class_size(size_class);
    if (change != 0) {
        transit_open(transit);
        cache->large_capacity += size_class >= CLASS_SHARED_END ? change : 0;
        cache->ceilings[size_class] = cache->floors[size_class] + capacity;
        /* Release: pairs with cache_set_is_shut(), which then sees the transit. */
        atom_store(&cache->granted_bytes, atom_load(&cache->granted_bytes, RELAXED) + change,
                   RELEASE);
    }
}

/* Gives blocks back to their slabs, neighbours in one step. */
static void release(struct map *map, unsigned size_class, const struct entry *entry, size_t count,
                    struct transit *transit)
{
    /* Multiplying by this divides an offset exactly, because the offset is a small multiple. */
    uint64_t inverse = UINT32_MAX / (uint32_t)class_size(size_class) + 1;

    sync_read_begin();
    for (const struct entry *end = entry + count; entry < end;) {
        struct batch batch = {slab_of_block(map, (uintptr_t)entry->address), 0};
        size_t length = batch.slab.pages * PAGE_BYTES;
        for (; entry < end && (uintptr_t)entry->address - batch.slab.base < length; entry++) {
            batch.bits |= bit(((uintptr_t)entry->address - batch.slab.base) * inverse >> 32);
        }
        slab_release(map, batch, transit);
    }
    sync_read_end();
    transit_note(transit, EVENT_SPILL);
}

/* Releases the top `count` blocks of a bin. */
static void spill(struct cache *cache, unsigned size_class, size_t count, struct transit *transit)
{
    if (count != 0) {
        struct entry *top = atom_load(&cache->tops[size_class], RELAXED) - count;
        transit_open(transit);
        atom_store(&cache->tops[size_class], top, RELEASE);
        release(&cache->store->map, size_class, top, count, transit);
    }
}

void cache_drain(struct cache *cache, struct transit *transit)
{
    for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
        size_t count = capacity_of(cache, size_class) ? cache_count(cache, size_class) : 0;
        if (count != 0) {
            uint32_t drained = atom_load(&cache->drained[size_class], RELAXED);
            /* Release: pairs with cache_set_is_shut(), which then sees the taker's transit. */
            atom_store(&cache->drained[size_class], drained + (uint32_t)count, RELEASE);
            release(&cache->store->map, size_class, cache->floors[size_class] + drained, count,
                    transit);
        }
    }
}

static void shrink(struct cache *cache, unsigned size_class, size_t capacity,
                   struct transit *transit)
{
    size_t count = cache_count(cache, size_class);
    spill(cache, size_class, count - min_size(count, capacity), transit);
    set_capacity(cache, size_class, capacity, transit);
}

static size_t spare_bytes(const struct cache *cache)
{
    return cache->budget - atom_load(&cache->granted_bytes, RELAXED);
}

/* The next bin in turn that has any capacity, or `except` if no other has. */
static unsigned next_victim(struct cache *cache, unsigned except)
{
    for (unsigned tried = 0; tried < CLASS_END; tried++) {
        cache->victim = cache->victim == 0 ? CLASS_END - 1 : cache->victim - 1;
        if (cache->victim != except && capacity_of(cache, cache->victim) != 0) {
            return cache->victim;
        }
    }
    return except;
}

/*
 * Frees budget for one more block of a class. Capacity that a large class is not using costs
 * nothing to take. Once in a while a bin is halved too, so the budget follows a changing workload.
 */
static void find_budget(struct cache *cache, unsigned size_class, struct transit *transit)
{
    size_t size = class_size(size_class);
    unsigned lenders = cache->large_capacity != 0 ? LARGE_CLASSES : 0;
    for (unsigned tried = 0; tried < lenders && spare_bytes(cache) < size; tried++) {
        unsigned lender = CLASS_END - 1 - cache->lender++ % LARGE_CLASSES;
        if (cache_count(cache, lender) < capacity_of(cache, lender) && lender != size_class) {
            set_capacity(cache, lender, capacity_of(cache, lender) - 1, transit);
        }
    }
    if (spare_bytes(cache) < size && ++cache->refusals % REFUSALS_PER_SHRINK == 0) {
        unsigned victim = next_victim(cache, size_class);
        if (victim != size_class) {
            shrink(cache, victim, capacity_of(cache, victim) / 2, transit);
            transit_note(transit, EVENT_BIN_SHRUNK);
        }
    }
}

/*
 * The capacity that a bin has earned by running empty or full. It doubles until it holds one slab,
 * which is all that a thread needs if it only allocates or only frees. Beyond that it grows only
 * when it has run out at both ends in turn, since then a deeper bin would have saved both trips.
 */
static size_t earned_capacity(const struct cache *cache, unsigned size_class, enum bin_event event)
{
    size_t capacity = capacity_of(cache, size_class);
    size_t slab_blocks = class_slab_blocks(size_class);
    if (capacity < slab_blocks) {
        capacity = min_size(max_size(2 * capacity, class_unit_blocks(size_class)), slab_blocks);
    } else if (cache->last_events[size_class] != event) {
        capacity += capacity / 2 + 1;
    } else {
        return capacity;
    }
    return min_size(capacity, max_capacity(size_class, cache->budget));
}

/* Deepens a bin towards `earned`, as far as the budget allows. */
static void deepen(struct cache *cache, unsigned size_class, size_t earned, struct transit *transit)
{
    size_t capacity = capacity_of(cache, size_class);
    if (earned <= capacity) {
        return;
    }
    if (spare_bytes(cache) < class_size(size_class)) {
        find_budget(cache, size_class, transit);
    }
    size_t affordable = capacity + spare_bytes(cache) / class_size(size_class);
    set_capacity(cache, size_class, min_size(earned, affordable), transit);
}

/* Stacks blocks in an empty bin, so that the lowest comes out first. */
static void stock(struct cache *cache, struct batch batch)
{
    struct map *map = &cache->store->map;
    size_t size = slab_block_size(batch.slab);
    struct entry *entry = cache->floors[batch.slab.size_class] + count_bits(batch.bits);
    atom_store(&cache->tops[batch.slab.size_class], entry, RELEASE);
    for (; batch.bits; batch.bits &= batch.bits - 1) {
        uintptr_t address = batch.slab.base + first_bit(batch.bits) * size;
        *--entry = (struct entry){(void *)address, map_state(map, address)};
    }
}

static bool refill(struct cache *cache, struct request *request, struct transit *transit)
{
    unsigned size_class = request->size_class;
    size_t earned = earned_capacity(cache, size_class, BIN_RAN_EMPTY);
    size_t affordable =
        capacity_of(cache, size_class) + spare_bytes(cache) / class_size(size_class);
    size_t room = min_size(earned, affordable);

    /* One more than the room is fine: it leaves at once, and its entry is in the gap. */
    request->keep = room + 1;
    request->slab_blocks = min_size(room, class_slab_blocks(size_class));
    struct batch batch;
    if (!store_take(cache->store, request, &batch, transit)) {
        return false;
    }
    /* Not sooner: a thread that finds nothing must not disturb another's proof that all is gone. */
    deepen(cache, size_class, earned, transit);
    cache->last_events[size_class] = BIN_RAN_EMPTY;
    stock(cache, batch);
    transit_note(transit, EVENT_REFILL);
    return true;
}

void *cache_alloc(struct cache *cache, struct request *request, struct transit *transit)
{
    unsigned size_class = request->size_class;
    if (cache_count(cache, size_class) == 0 && !refill(cache, request, transit)) {
        return NULL;
    }
    struct entry *top = atom_load(&cache->tops[size_class], RELAXED) - 1;
    atom_store(&cache->tops[size_class], top, RELEASE);
    atom_store(top->state, (uint8_t)size_class, RELAXED);
    return top->address;
}

void cache_make_room(struct cache *cache, unsigned size_class, struct transit *transit)
{
    size_t count = capacity_of(cache, size_class);
    bool only_freeing = cache->last_events[size_class] == BIN_RAN_FULL;
    deepen(cache, size_class, earned_capacity(cache, size_class, BIN_RAN_FULL), transit);
    cache->last_events[size_class] = BIN_RAN_FULL;
    if (capacity_of(cache, size_class) == count) {
        size_t surplus = only_freeing ? count : divide_up(count, 2);
        spill(cache, size_class, min_size(surplus, class_slab_blocks(size_class)), transit);
    }
}

void cache_empty(struct cache *cache, struct transit *transit)
{
    for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
        if (capacity_of(cache, size_class) != 0) {
            shrink(cache, size_class, 0, transit);
            atom_store(&cache->tops[size_class], cache->floors[size_class], RELEASE);
            atom_store(&cache->drained[size_class], 0, RELAXED);
        }
    }
}
