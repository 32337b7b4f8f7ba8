/*
 * Cache: one thread's free blocks, in a stack (a bin) per size class.
 *
 * Only a thread that is inside may touch the bins. The owner gets in by setting `busy` and then
 * finding the right `key`. Another thread gets in by changing `key` and then finding `busy` clear
 * (cache_set.h). The capacities of the bins add up to no more than the budget, so pushes and pops
 * count nothing.
 */
#ifndef ALLOC_CACHE_H
#define ALLOC_CACHE_H

#include "alloc/store/store.h"
#include "atomics/sync.h"

/* Up to here, a table finds the class faster than arithmetic does. */
#define CLASS_TABLE_BYTES (64 * KIB)

/*
 * An open cache's key is its heap's address, which the fast paths have at hand. With KEY_FENCED
 * added, they never match it, and the slow paths enter with a full fence.
 */
#define KEY_FENCED ((uintptr_t)1)
#define KEY_CLOSED ((uintptr_t)2)

/* The state's address is kept so that an allocation needs no lookup. */
struct entry {
    void *address;
    block_state *state;
};

enum bin_event {
    BIN_UNUSED,
    BIN_RAN_EMPTY,
    BIN_RAN_FULL
};

struct cache {
    _Atomic uintptr_t key;
    _Atomic uint8_t busy;
    _Atomic(struct entry *) tops[CLASS_END]; /* atomic only so that statistics may read them */
    struct entry *ceilings[CLASS_END];
    uint8_t class_table[CLASS_TABLE_BYTES / BLOCK_MIN + 1];

    struct entry *floors[CLASS_END]; /* the entry below each is zero */
    uint8_t last_events[CLASS_END];
    uintptr_t open_key;
    struct store *store;
    size_t budget;
    atom_u64 granted_bytes; /* the bins' capacities; while 0, the cache is empty and stays so */
    unsigned refusals;      /* of more capacity, for lack of budget */
    size_t mapped_bytes;
    struct ledger ledger;

    struct cache *next; /* in its set, for good */
    bool owned;         /* by a thread; guarded by sync_lock() */
};

struct cache *cache_create(struct store *store, uintptr_t key, size_t budget);
void cache_destroy(struct cache *cache);

/* Closes a cache for good, and gives back the memory of its bins. */
void cache_close(struct cache *cache);

/* The owner's way in, if the cache is open under `key`. Call cache_leave() either way. */
static inline bool cache_enter_fast(struct cache *cache, uintptr_t key)
{
    atom_store(&cache->busy, 1, RELAXED);
    sync_light_fence(); /* Pairs with the heavy fence in cache_set_empty(). */
    /* Acquire: pairs with the release that reopens the cache, so we see the emptied bins. */
    return atom_load(&cache->key, ACQUIRE) == key;
}

static inline void cache_leave(struct cache *cache)
{
    /* Release: pairs with the acquire in cache_set_empty(), which then sees our bins. */
    atom_store(&cache->busy, 0, RELEASE);
}

/* The owner's way in under either kind of key. False while another thread is emptying the cache. */
bool cache_enter(struct cache *cache);

/* The calls from here on are for a thread that is inside. */

/* Hands out a block, or returns NULL. */
static inline void *cache_pop(struct cache *cache, size_t size_class)
{
    struct entry *top = atom_load(&cache->tops[size_class], RELAXED) - 1;
    void *address = top->address;
    if (likely(address)) {
        block_state *state = top->state;
        atom_store(&cache->tops[size_class], top, RELAXED);
        atom_store(state, BLOCK_LIVE, RELAXED);
    }
    return address;
}

/* Takes in a block and marks it free, unless the bin is full. */
static inline bool cache_push(struct cache *cache, size_t size_class, struct entry entry)
{
    struct entry *top = atom_load(&cache->tops[size_class], RELAXED);
    if (unlikely(top == cache->ceilings[size_class])) {
        return false;
    }
    *top = entry;
    atom_store(&cache->tops[size_class], top + 1, RELAXED);
    atom_store(entry.state, BLOCK_FREE, RELAXED);
    return true;
}

/* Fills an empty bin from the store and hands out a block, or returns NULL. */
void *cache_refill(struct cache *cache, struct request *request, struct transit *transit);

/* Deepens a full bin, or spills part of it to the store. The budget may leave it no room at all. */
void cache_make_room(struct cache *cache, unsigned size_class, struct transit *transit);

/* Spills every bin and takes its capacity away. */
void cache_empty(struct cache *cache, struct transit *transit);

/* Any thread may ask. */
static inline size_t cache_count(const struct cache *cache, unsigned size_class)
{
    return (size_t)(atom_load(&cache->tops[size_class], RELAXED) - cache->floors[size_class]);
}

#endif
