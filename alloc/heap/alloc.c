/* Allocating and freeing: the wait-free paths through the cache, and what lies behind them. */
#include "alloc/base/error.h"
#include "alloc/heap/supply.h"

#define SLOW_PATH __attribute__((noinline))

enum {
    KNOWN_FLAGS = RMH_NO_WAIT
};

static void describe(const rmh_heap_t *heap, void *address, size_t size, rmh_block_t *block)
{
    *block = (rmh_block_t){address, size, &map_pool(&heap->store.map, (uintptr_t)address)->region};
}

/* Enters this thread's cache for a class, if there is one and no other thread is emptying it. */
static bool enter(struct cache *cache, unsigned size_class, struct transit *transit)
{
    return cache && size_class != CLASS_NONE && cache_enter(cache, transit);
}

static rmh_status_t alloc_uncached(rmh_heap_t *heap, struct request *request, unsigned flags,
                                   bool searched, rmh_block_t *block, struct transit *transit)
{
    struct batch batch;
    request->keep = 1;
    if (searched || !store_take(&heap->store, request, &batch, transit)) {
        rmh_status_t status = supply(heap, request, flags, &batch, transit);
        if (status != RMH_OK) {
            return status;
        }
    }
    uintptr_t address = slab_block(batch.slab, first_bit(batch.bits));
    atom_store(map_state(&heap->store.map, address), BLOCK_LIVE, RELAXED);
    describe(heap, (void *)address, slab_block_size(batch.slab), block);
    transit_note(transit, EVENT_UNCACHED_ALLOC);
    return RMH_OK;
}

static rmh_status_t check_arguments(const rmh_heap_t *heap, size_t size, size_t alignment,
                                    unsigned flags, const rmh_block_t *block)
{
    if (!heap || !block) {
        return fail_null("cannot allocate", heap ? "block" : "heap");
    }
    if (flags & ~(unsigned)KNOWN_FLAGS) {
        return fail(RMH_ERR_INVALID, "cannot allocate with unknown flags {hex}: clear them",
                    flags & ~(unsigned)KNOWN_FLAGS);
    }
    if (alignment & (alignment - 1)) {
        return fail(RMH_ERR_INVALID, "an alignment of {count} is invalid: use a power of two, or 0",
                    alignment);
    }
    if (size > heap->settings.max_pool_bytes || alignment > BLOCK_MAX) {
        return fail_too_big(heap, size, alignment);
    }
    return RMH_OK;
}

static SLOW_PATH rmh_status_t alloc_block_slow(rmh_heap_t *heap, size_t size, size_t alignment,
                                               unsigned flags, rmh_block_t *block)
{
    rmh_status_t status = check_arguments(heap, size, alignment, flags, block);
    if (status != RMH_OK) {
        return status;
    }
    struct request request = request_for(size, alignment);
    struct cache *cache = thread_cache(&heap->caches);
    struct transit transit = thread_transit(&heap->caches, cache);

    void *address = NULL;
    bool entered = enter(cache, request.size_class, &transit);
    if (entered) {
        address = cache_alloc(cache, &request, &transit);
        cache_leave(cache);
    }
    if (address) {
        describe(heap, address, class_size(request.size_class), block);
    } else {
        status = alloc_uncached(heap, &request, flags, entered, block, &transit);
    }
    transit_close(&transit);
    return status;
}

static SLOW_PATH void *alloc_slow(rmh_heap_t *heap, size_t size)
{
    rmh_block_t block;
    return alloc_block_slow(heap, size, 0, 0, &block) == RMH_OK ? block.address : NULL;
}

/* A block from the cache that this thread used last, or NULL. */
static inline void *alloc_cached(const rmh_heap_t *heap, size_t size, size_t *size_class)
{
    struct cache *cache = thread_recent_cache;
    if (unlikely(!cache_has_key(cache, (uintptr_t)heap))) {
        return NULL;
    }
    if (likely(size <= CLASS_TABLE_BYTES)) {
        *size_class = cache->class_table[(size + BLOCK_MIN - 1) / BLOCK_MIN];
    } else if (size <= CLASS_BYTES_MAX) {
        *size_class = class_of_size(size);
    } else {
        return NULL;
    }
    return cache_pop(cache, *size_class, (uintptr_t)heap);
}

void *rmh_alloc(rmh_heap_t *heap, size_t size)
{
    size_t size_class;
    void *address = alloc_cached(heap, size, &size_class);
    return likely(address) ? address : alloc_slow(heap, size);
}

rmh_status_t rmh_alloc_block(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             rmh_block_t *block)
{
    bool plain = block && !(flags & ~(unsigned)KNOWN_FLAGS) && alignment <= PAGE_BYTES &&
                 !(alignment & (alignment - 1)) && size - 1 < CLASS_BYTES_MAX;
    if (likely(plain)) {
        size_t size_class;
        size_t aligned_size = alignment ? ((size - 1) | (alignment - 1)) + 1 : size;
        void *address = alloc_cached(heap, aligned_size, &size_class);
        if (likely(address)) {
            describe(heap, address, class_size((unsigned)size_class), block);
            return RMH_OK;
        }
    }
    return alloc_block_slow(heap, size, alignment, flags, block);
}

static rmh_status_t fail_to_free(const rmh_heap_t *heap, const void *address)
{
    rmh_block_t around;
    rmh_status_t status = rmh_block_of(heap, address, &around);
    if (status == RMH_ERR_NOT_FOUND) {
        return fail(status,
                    "cannot free {hex}: it is in no pool of this heap; pass the heap that "
                    "it came from",
                    address);
    }
    if (status == RMH_OK) {
        return fail(RMH_ERR_NOT_LIVE,
                    "cannot free {hex}: it is an interior pointer into the block at {hex}; free "
                    "that address",
                    address, around.address);
    }
    return fail(RMH_ERR_NOT_LIVE,
                "cannot free {hex}: no live block is there, so this is a double free or a stray "
                "pointer",
                address);
}

static SLOW_PATH rmh_status_t free_slow(rmh_heap_t *heap, void *address)
{
    if (!address) {
        return RMH_OK;
    }
    if (!heap) {
        return fail_null("rmh_free", "heap");
    }
    struct leaf *leaf = map_leaf_of_live(&heap->store.map, (uintptr_t)address);
    if (!leaf) {
        return fail_to_free(heap, address);
    }
    struct entry entry = {address, leaf_state(leaf, (uintptr_t)address)};
    unsigned size_class = leaf_class(leaf, (uintptr_t)address);
    struct cache *cache = thread_cache(&heap->caches);
    struct transit transit = thread_transit(&heap->caches, cache);

    bool cached = false;
    if (enter(cache, size_class, &transit)) {
        cached = cache_push(cache, size_class, entry);
        if (!cached) {
            cache_make_room(cache, size_class, &transit);
            cached = cache_push(cache, size_class, entry);
        }
        cache_leave(cache);
    }
    if (!cached) {
        atom_store(entry.state, BLOCK_FREE, RELAXED);
        store_release(&heap->store, (uintptr_t)address, &transit);
        transit_note(&transit, EVENT_UNCACHED_FREE);
    }
    transit_close(&transit);
    return RMH_OK;
}

rmh_status_t rmh_free(rmh_heap_t *heap, void *address)
{
    struct cache *cache = thread_recent_cache;
    if (likely(cache_has_key(cache, (uintptr_t)heap))) {
        uintptr_t at = (uintptr_t)address;
        struct leaf *leaf = map_leaf_of_live(&heap->store.map, at);
        if (likely(leaf && cache_push(cache, leaf_class(leaf, at),
                                      (struct entry){address, leaf_state(leaf, at)}))) {
            return RMH_OK;
        }
    }
    return free_slow(heap, address);
}
