/* Allocating: from the cache, else from the store, else by the miss path. */
#include "alloc/blocks/block.h"
#include "alloc/core/miss.h"
#include "alloc/provider/provider.h"
#include "alloc/track/track.h"

inline rmh_status_t block_check_size(const rmh_heap_t *heap, size_t size, size_t alignment)
{
    if (alignment & (alignment - 1)) {
        return fail(RMH_ERR_INVALID, "an alignment of {count} is invalid: use a power of two, or 0",
                    alignment);
    }
    if (size > heap->settings.max_pool_bytes || alignment > BLOCK_MAX) {
        return refuse_size(heap, size, alignment);
    }
    return RMH_OK;
}

inline rmh_status_t block_check_request(const rmh_heap_t *heap, size_t size, size_t alignment,
                                        unsigned flags, const void *result)
{
    if (!heap || !result) {
        return fail_null("cannot allocate", heap ? "block" : "heap");
    }
    if (flags & ~(unsigned)ALLOC_FLAGS) {
        return fail(RMH_ERR_INVALID, "cannot allocate with unknown flags {hex}: clear them",
                    flags & ~(unsigned)ALLOC_FLAGS);
    }
    if (flags & RMH_ZERO && !heap->settings.provider.zero) {
        return fail(RMH_ERR_UNSUPPORTED, "cannot allocate with RMH_ZERO: the heap never touches "
                                         "its memory, so give the provider a zero function");
    }
    return block_check_size(heap, size, alignment);
}

/* Takes a block by way of the cache, which the caller has entered. */
SLOW_PATH static bool take_cached(rmh_heap_t *heap, struct cache *cache, struct request request,
                                  struct batch *batch, struct call *call)
{
    bool taken =
        request.size_class != CLASS_NONE
            ? cache_take(cache, &request, batch, call)
            : stream_take(&cache->stream, &heap->store, request_pages(&request), batch, call);
    cache_leave(cache, call);
    return taken;
}

ALWAYS_INLINE void hand_out(rmh_heap_t *heap, struct batch batch, rmh_block_t *block)
{
    uintptr_t address = batch.base + first_bit(batch.bits) * batch.size;
    block_describe(heap, (void *)address, batch.size, block);
    if (batch.size_class != CLASS_NONE) {
        atom_store(map_state(&heap->store.map, address),
                   pool_live_state((const struct pool *)block->region, batch.size_class), RELAXED);
    }
}

SLOW_PATH static rmh_status_t take_after_miss(struct slow *slow, struct request request,
                                              unsigned flags, struct batch *batch)
{
    struct need need = {.request = request,
                        .count = 1,
                        .batch = batch,
                        .headroom = flags & RMH_USE_HEADROOM,
                        .may_grow = block_may_grow(slow->heap, flags)};
    return miss_serve(slow, "allocate", &need, need.may_grow);
}

ALWAYS_INLINE rmh_status_t obtain(rmh_heap_t *heap, struct cache *cache, struct request request,
                                  unsigned flags, rmh_block_t *block, struct slow *slow)
{
    struct call *call = &slow->call;
    struct batch batch;
    bool taken = false;
    size_t pages = request_pages(&request);
    bool aligned = request.alignment > PAGE_BYTES;
    if (cache &&
        (request.size_class != CLASS_NONE ||
         (!aligned && stream_follows(&cache->stream, pages, 1))) &&
        block_enter_cache(heap, cache, call)) {
        if (take_cached(heap, cache, request, &batch, call)) {
            hand_out(heap, batch, block);
            return RMH_OK;
        }
    } else if (!request_has_slabs(&request)) {
        /* A block of whole pages gains nothing from a class unless a cache is to hold it. */
        request.size_class = CLASS_NONE;
        size_t first = aligned ? 0 : holes_take_block(&heap->store.ordinary.holes, pages, call);
        if (first != 0) {
            call_note(call, EVENT_UNCACHED_ALLOC);
            block_describe(heap, (void *)(first * PAGE_BYTES), pages * PAGE_BYTES, block);
            return RMH_OK;
        }
    } else {
        struct request of_slab = request;
        taken = store_take(&heap->store.ordinary, &of_slab, &batch, call) == FOUND;
    }
    rmh_status_t status = taken ? RMH_OK : take_after_miss(slow, request, flags, &batch);
    if (status == RMH_OK) {
        call_note(call, EVENT_UNCACHED_ALLOC);
        hand_out(heap, batch, block);
    }
    return status;
}

ALWAYS_INLINE rmh_status_t allocate(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                                    rmh_block_t *block, struct cache *cache)
{
    rmh_block_t got;
    rmh_status_t status = block_check_request(heap, size, alignment, flags, block);
    if (status == RMH_OK) {
        cache = cache ? cache : thread_cache(&heap->caches);
        if (unlikely(cache && cache->overlapped)) {
            cache_note_overlap(cache);
        }
        struct slow slow;
        slow_begin(&slow, heap, cache);
        struct request request = request_for(&heap->store, size, alignment);
        status = slow_end(&slow, obtain(heap, cache, request, flags, &got, &slow));
    }
    if (status != RMH_OK) {
        return status;
    }
    if (heap->tracker) {
        track_alloc(heap->tracker, &heap->store.map, (uintptr_t)got.address, size, alignment,
                    got.size);
    }
    if (flags & RMH_ZERO &&
        (status = provider_zero(&heap->settings.provider, &got, 0, got.size)) != RMH_OK) {
        block_free_slow(heap, got.address, cache);
        return status;
    }
    *block = got;
    return RMH_OK;
}

rmh_status_t block_try_alloc(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             rmh_block_t *block, struct cache *cache)
{
    return allocate(heap, size, alignment, flags, block, cache);
}

SLOW_PATH rmh_status_t block_alloc_slow(rmh_heap_t *heap, size_t size, size_t alignment,
                                        unsigned flags, rmh_block_t *block, struct cache *cache)
{
    rmh_status_t status = block_try_alloc(heap, size, alignment, flags, block, cache);
    return likely(status == RMH_OK) ? status : count_failure(heap, status);
}

static SLOW_PATH void *alloc_slow(rmh_heap_t *heap, size_t size)
{
    rmh_block_t block = {0};
    rmh_status_t status = allocate(heap, size, 0, 0, &block, NULL);
    if (unlikely(status != RMH_OK)) {
        count_failure(heap, status);
    }
    return block.address;
}

void *rmh_alloc(rmh_heap_t *heap, size_t size)
{
    struct cache *cache = thread_recent_cache;
    if (likely(cache_has_key(cache, (uintptr_t)heap))) {
        void *address =
            cache_pop(cache, &heap->store.map, cache_class(cache, size), (uintptr_t)heap);
        if (likely(address)) {
            return address;
        }
    }
    return alloc_slow(heap, size);
}

rmh_status_t rmh_alloc_block(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             rmh_block_t *block)
{
    if (likely(block_alloc_cached(heap, thread_recent_cache, size, alignment, flags, block))) {
        return RMH_OK;
    }
    return block_alloc_slow(heap, size, alignment, flags, block, NULL);
}

/* Takes all of a batch, or else gives back what it took. */
static rmh_status_t take_each(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                              size_t count, void **addresses)
{
    rmh_block_t block = {0};
    rmh_status_t status = RMH_OK;
    for (size_t done = 0; done < count && status == RMH_OK; done++) {
        if (!block_alloc_cached(heap, thread_recent_cache, size, alignment, flags, &block)) {
            status = block_alloc_slow(heap, size, alignment, flags, &block, NULL);
        }
        addresses[done] = status == RMH_OK ? block.address : NULL;
        for (size_t i = 0; status != RMH_OK && i < done; i++) {
            rmh_free(heap, addresses[i]);
            addresses[i] = NULL;
        }
    }
    return status;
}

rmh_status_t rmh_alloc_batch(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             size_t count, void **addresses)
{
    if (!addresses && count != 0) {
        return count_failure(heap, fail_null("rmh_alloc_batch", "addresses"));
    }
    rmh_status_t status = block_check_request(heap, size, alignment, flags, &count);
    if (status != RMH_OK || count == 0) {
        return count_failure(heap, status);
    }
    struct need need = need_for(heap, size, alignment, count);
    need.headroom = flags & RMH_USE_HEADROOM;
    if (count > 1 && verdict_is_never_unrounded(heap, &need)) {
        return count_failure(heap, refuse(heap, "allocate", &need, VERDICT_NEVER));
    }
    /* One call around them all, so that no notice tells of room that is only half given back. */
    struct slow slow;
    slow_begin(&slow, heap, thread_find_cache(&heap->caches));
    slow_lengthen(&slow);
    bool leaves_need = count > 1 && !block_may_grow(heap, flags);
    slow.nesting->batches += leaves_need;
    status = take_each(heap, size, alignment, flags, count, addresses);
    slow.nesting->batches -= leaves_need;
    if (status != RMH_OK && status != RMH_ERR_FULL && leaves_need) {
        /* Growth for the one block that was refused would not serve the batch. */
        rmh_status_t whole = miss_serve(&slow, "allocate", &need, false);
        status = whole != RMH_OK ? whole : status;
    }
    return slow_end(&slow, status);
}
