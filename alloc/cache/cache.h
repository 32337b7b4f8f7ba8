/*
 * Cache: one thread's free blocks, in a stack (a bin) per size class. "Its thread" also stands for
 * whoever uses an explicit cache.
 *
 * The capacities of the bins add up to no more than the budget, so pushes and pops count nothing.
 *
 * Another thread, a drainer, can empty the cache (drain.h). It claims `state`, fences, and takes
 * what lies below each top. It writes neither tops nor entries, and only the cache's thread opens
 * the cache again. So a push needs no guard, and a pop needs only to lower the top and then find
 * `state` unchanged. For anything longer the thread goes *inside*: it sets `busy`, and drainers
 * then leave the bins alone.
 */
#ifndef ALLOC_CACHE_H
#define ALLOC_CACHE_H

#include "alloc/cache/exchange.h"
#include "alloc/cache/stream.h"

/* Tables find a class faster than arithmetic does: one by 64 B up to here, and one by pages. */
#define SMALL_TABLE_BYTES (64 * KIB)

/*
 * An open cache's state is its heap's address, which the fast paths have at hand. If CACHE_FENCED
 * is added, the fast paths never match the state, and the slow paths enter with a full fence.
 */
#define CACHE_FENCED ((uintptr_t)1)
#define CACHE_DRAINED ((uintptr_t)2) /* drain.h */
#define CACHE_CLOSED ((uintptr_t)4)  /* the heap is gone */
#define CACHE_QUIET ((uintptr_t)6)

/* The end at which a bin last ran out. */
enum bin_end {
    BIN_UNUSED,
    BIN_RAN_EMPTY,
    BIN_RAN_FULL
};

enum cache_user {
    USER_NONE,
    USER_THREAD,
    USER_HANDLE
};

/* What a thread remembers from one eviction to the next (capacity/). All of it is a hint. */
struct evictor {
    uintptr_t hand;     /* where the last block that it evicted for ends, or 0 */
    size_t brief_bytes; /* that it may evict for before it looks through the whole heap again */
    size_t least_spent; /* of those, by each call */
    uint64_t switches;  /* of the shards, at that look: a pool that rests since then has room */
    /* A request that had more victims than its list, the first and last named, and their window. */
    rmh_eviction_t unfinished;
    uintptr_t first_named, last_named, window_end;
};

struct cache {
    _Atomic uintptr_t state;
    _Atomic(void **) tops[CLASS_END];
    void *nexts[CLASS_END]; /* a copy of the entry below each top, or NULL to make pops miss */
    void **ceilings[CLASS_END];
    uint8_t small_classes[SMALL_TABLE_BYTES / BLOCK_MIN + 1];
    uint8_t large_classes[CLASS_BYTES_MAX / PAGE_BYTES + 1];

    _Atomic uint8_t busy;
    bool overlapped; /* a pop was undone, and the slow path must call cache_note_overlap() */
    uint8_t user;    /* an enum cache_user; guarded by sync_lock() */
    uint8_t last_ends[CLASS_END];
    _Atomic uint32_t drained[CLASS_END]; /* entries at the bottom of each bin that drainers took */
    void **floors[CLASS_END];            /* the entry below each is zero */
    uintptr_t open_state;
    struct store *store;
    struct exchange *exchange; /* NULL if the budget is too small for one */
    size_t budget;             /* in bytes, for all the bins */
    size_t granted_bytes;      /* the sum of the bins' capacities */
    size_t large_capacity;     /* the part of that in classes that can lend it */
    size_t slab_bytes;         /* of blocks under a page, taken since the cache was empty */
    unsigned refusals;         /* times that a bin found no budget to grow */
    unsigned victim, lender;   /* the classes that give up capacity next */
    size_t mapped_bytes;
    struct stream stream;
    struct counters counters;
    struct home home;
    struct evictor evictor;

    /* Only cache_set.c and drain.c use the fields below. */
    struct cache *next_unused;
    struct cache_set *set;
    struct roster *roster;
    unsigned seat;
    unsigned shut_calls;
    uint64_t shortages_seen;
};

struct cache *cache_create(struct store *store, uintptr_t state, size_t budget_max);
void cache_destroy(struct cache *cache);

/* For the cache's thread, while no bin has any capacity. The budget is at most `budget_max`. */
void cache_take_budget(struct cache *cache, struct exchange *exchange, size_t budget);

/* Closes a cache for good, and gives back the memory of its bins. */
void cache_close(struct cache *cache);

static inline bool cache_state_is(const struct cache *cache, uintptr_t state)
{
    /* Relaxed: only the cache's thread stores the open state, so finding it needs no acquire. */
    return atom_equals(&cache->state, state);
}

/* CLASS_NONE, whose bin is always empty and always full, if the size is too large to cache. */
static inline size_t cache_class(const struct cache *cache, size_t size)
{
    size_t size_class = CLASS_NONE;
    if (likely(size <= SMALL_TABLE_BYTES)) {
        size_class = cache->small_classes[(size + BLOCK_MIN - 1) / BLOCK_MIN];
    } else if (likely(size <= CLASS_BYTES_MAX)) {
        size_class = cache->large_classes[(size + PAGE_BYTES - 1) / PAGE_BYTES];
    }
    /* Or else gcc works out what depends on the class in each branch, at a cost in moves. */
    __asm__("" : "+r"(size_class));
    return size_class;
}

/* Hands out a block, or returns NULL. The cache's thread has just found it open, with `state`. */
static inline void *cache_pop(struct cache *cache, const struct map *map, size_t size_class,
                              uintptr_t state)
{
    void *address = cache->nexts[size_class];
    if (unlikely(!address)) {
        return NULL;
    }
    void **top = atom_load(&cache->tops[size_class], RELAXED) - 1;
    /* Every store to a top is a release: pairs with cache_count(), for the entries below it. */
    atom_store(&cache->tops[size_class], top, RELEASE);
    sync_light_fence(); /* Pairs with the heavy fence in cache_set_drain(). */
    if (unlikely(!cache_state_is(cache, state))) {
        atom_store(&cache->tops[size_class], top + 1, RELEASE);
        cache->overlapped = true;
        return NULL;
    }
    cache->nexts[size_class] = top[-1];
    atom_store(map_state(map, (uintptr_t)address), (uint8_t)size_class, RELAXED);
    return address;
}

/*
 * Takes in a block whose state is `expected`, unless the bin is full. The cache's thread has just
 * found it open. The bin of CLASS_NONE is always full, so those blocks' states are never read.
 */
static inline bool cache_push(struct cache *cache, size_t size_class, void *address,
                              block_state *state, size_t expected)
{
    void **top = atom_load(&cache->tops[size_class], RELAXED);
    if (unlikely(top == cache->ceilings[size_class]) || unlikely(!atom_equals(state, expected))) {
        return false;
    }
    /* The state goes first: once the top is up, a drainer may pass the block on. */
    atom_store(state, BLOCK_FREE, RELAXED);
    cache->nexts[size_class] = *top = address;
    atom_store(&cache->tops[size_class], top + 1, RELEASE);
    return true;
}

/* How many blocks a bin holds. Any thread may ask. */
static inline size_t cache_count(const struct cache *cache, unsigned size_class)
{
    /* A pop that is about to be undone can leave the top below what was drained. */
    ptrdiff_t count = atom_load(&cache->tops[size_class], ACQUIRE) - cache->floors[size_class] -
                      (ptrdiff_t)atom_load(&cache->drained[size_class], RELAXED);
    return count > 0 ? (size_t)count : 0;
}

/* Spills every bin. The caller is a drainer: it has claimed, fenced, and found `busy` clear. */
void cache_drain(struct cache *cache, struct op *op);

/* The cache's thread's half of the fence pair with a drainer. */
static inline void cache_user_fence(uintptr_t open_state)
{
    if (open_state & CACHE_FENCED) {
        sync_fence();
    } else {
        sync_light_fence();
    }
}

/* For whoever has claimed a quiet cache: gives back the memory of its bins. */
void cache_discard(struct cache *cache);

/* The functions from here on are for the cache's thread, while it is inside. */

/* Takes a block, the first of `batch`, from the bin, which it fills from the store if need be. */
bool cache_take(struct cache *cache, const struct request *request, struct batch *batch,
                struct op *op);

/* For a block of `span`: deepens its full bin, or spills part. The budget may leave no room. */
void cache_make_room(struct cache *cache, struct span span, struct op *op);

/* Spills every bin and takes its capacity away. */
void cache_empty(struct cache *cache, struct op *op);

#endif
