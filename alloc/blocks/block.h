/*
 * Allocating and freeing one block, as every public call does it.
 *
 * The inline paths serve a call from an open cache and are wait-free. Whatever they cannot do, and
 * every feature that needs more (references, tags, checks, tracking, notices), makes them miss.
 */
#ifndef ALLOC_BLOCK_H
#define ALLOC_BLOCK_H

#include "alloc/core/miss.h"

#define SLOW_PATH __attribute__((noinline))

enum {
    CACHED_FLAGS = RMH_NO_WAIT | RMH_USE_HEADROOM, /* mean nothing to a block from the cache */
    ALLOC_FLAGS = CACHED_FLAGS | RMH_ZERO,
};

/* In the slow paths, `cache` is an explicit one, or NULL for the calling thread's. */
rmh_status_t block_alloc_slow(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                              rmh_block_t *block, struct cache *cache);
rmh_status_t block_free_slow(rmh_heap_t *heap, void *address, struct cache *cache);

/*
 * For batches, vectors and waits: block_alloc_slow() on the thread's cache, except that it counts
 * no failure, and that a miss is served on `terms` instead of those that `flags` imply.
 */
rmh_status_t block_try_alloc(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             rmh_block_t *block, const struct terms *terms);

/* Ends an allocation whose block, the first of `batch`, the caller has taken for itself. */
rmh_status_t block_deliver(rmh_heap_t *heap, const struct batch *batch, size_t size,
                           size_t alignment, unsigned flags, rmh_block_t *block);

/*
 * Drops a loan's reference and its spare one, unless the owner has dropped them by mistake, and
 * says whether any was left. Here a NULL `cache` means none.
 */
bool block_free_lent(rmh_heap_t *heap, void *address, struct cache *cache);

/* Empties a cache that the caller owns. */
void block_flush(rmh_heap_t *heap, struct cache *cache);

/* Ends a cached free that a drainer has overlapped. */
rmh_status_t block_free_late(rmh_heap_t *heap, struct cache *cache);

/* block_check_request() checks every argument of an allocation, block_check_size() only two. */
rmh_status_t block_check_size(const rmh_heap_t *heap, size_t size, size_t alignment);
rmh_status_t block_check_request(const rmh_heap_t *heap, size_t size, size_t alignment,
                                 unsigned flags, const void *result);

/* Records why `address` is not the start of a live block. `verb` is a static string. */
rmh_status_t fail_not_a_block(const rmh_heap_t *heap, const char *verb, const void *address);

/* Enters a cache, unless the call has to go around it. */
static inline bool block_enter_cache(const rmh_heap_t *heap, struct cache *cache, struct op *op)
{
    /* Relaxed: only a shortcut. slow_end() looks again, in order. */
    return !atom_load(&heap->notices.pending, RELAXED) && cache_enter(cache, op);
}

static inline void block_describe(const rmh_heap_t *heap, void *address, size_t size,
                                  rmh_block_t *block)
{
    const struct pool *pool = map_pool_of_held(&heap->store.map, (uintptr_t)address);
    *block = (rmh_block_t){address, size, &pool->region};
}

static inline bool block_alloc_cached(const rmh_heap_t *heap, struct cache *cache, size_t size,
                                      size_t alignment, unsigned flags, rmh_block_t *block)
{
    if (unlikely(!block || flags & ~(unsigned)CACHED_FLAGS ||
                 !cache_state_is(cache, (uintptr_t)heap))) {
        return false;
    }
    const struct classes *classes = &heap->store.map.classes;
    size_t size_class;
    if (alignment == 0) {
        size_class = cache_class(cache, size);
    } else if (alignment > PAGE_BYTES || alignment & (alignment - 1) ||
               size - 1 >= CLASS_BYTES_MAX) {
        return false;
    } else {
        size_class = class_aligned(classes, cache_class(cache, ((size - 1) | (alignment - 1)) + 1),
                                   alignment);
    }
    void *address = cache_pop(cache, &heap->store.map, size_class, (uintptr_t)heap);
    if (likely(address)) {
        block_describe(heap, address, class_size(classes, size_class), block);
    }
    return address;
}

/* Ends a cached free. It checks for an overlapping drain, which may have missed the block. */
static inline rmh_status_t block_finish_push(rmh_heap_t *heap, struct cache *cache)
{
    sync_light_fence(); /* Pairs with the heavy fence in cache_set_drain(). */
    return likely(cache_state_is(cache, (uintptr_t)heap)) ? RMH_OK : block_free_late(heap, cache);
}

/*
 * A push takes a block only if it is live, unshared and of the class: one comparison checks all
 * three. So the class only has to be a good guess, and the push need not wait for the state.
 * `handle` is `cache` if that is an explicit one, and otherwise NULL.
 */
static inline rmh_status_t block_free(rmh_heap_t *heap, struct cache *cache, void *address,
                                      struct cache *handle)
{
    uintptr_t at = (uintptr_t)address;
    struct leaf *leaf = likely(cache_state_is(cache, (uintptr_t)heap))
                            ? map_leaf_of_start(&heap->store.map, at)
                            : NULL;
    if (likely(leaf)) {
        size_t guess = leaf_class(leaf, at);
        if (likely(cache_push(cache, guess, address, leaf_state(leaf, at), guess))) {
            return block_finish_push(heap, cache);
        }
    }
    return block_free_slow(heap, address, handle);
}

#endif
