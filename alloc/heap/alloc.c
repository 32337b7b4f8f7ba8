/* Allocating: from the cache, else from the store, else from whatever supply can find. */
#include "alloc/base/error.h"
#include "alloc/heap/block.h"
#include "alloc/heap/room.h"
#include "alloc/heap/supply.h"
#include "alloc/heap/track.h"

rmh_status_t count_failure(rmh_heap_t *heap, rmh_status_t status)
{
    if (heap && status != RMH_OK && (unsigned)status < STATUS_COUNT) {
        struct counters *counters =
            cache_set_call(&heap->caches, thread_find_cache(&heap->caches)).counters;
        counters_add(counters, &counters->failures[status]);
    }
    return status;
}

inline rmh_status_t block_check_size(const rmh_heap_t *heap, size_t size, size_t alignment)
{
    if (alignment & (alignment - 1)) {
        return fail(RMH_ERR_INVALID, "an alignment of {count} is invalid: use a power of two, or 0",
                    alignment);
    }
    if (size > heap->settings.max_pool_bytes || alignment > BLOCK_MAX) {
        return fail_too_big(heap, size, alignment);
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

rmh_status_t block_zero(const rmh_heap_t *heap, const rmh_block_t *block, size_t from, size_t to)
{
    if (from >= to) {
        return RMH_OK;
    }
    const rmh_provider_t *provider = &heap->settings.provider;
    rmh_block_t part = {(char *)block->address + from, block->size - from, block->region};
    rmh_status_t status = provider->zero(provider->context, &part, to - from);
    return status == RMH_OK ? status
                            : fail(status, "the provider could not zero {size} at {hex}: {text}",
                                   to - from, part.address, rmh_status_string(status));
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
    atom_store(span_state(&heap->store.map, address, batch.size_class,
                          span_is_long(batch.size / PAGE_BYTES, batch.size_class)),
               pool_live_state((const struct pool *)block->region, batch.size_class), RELAXED);
}

ALWAYS_INLINE rmh_status_t obtain(rmh_heap_t *heap, struct cache *cache, struct request request,
                                  unsigned flags, rmh_block_t *block, struct call *call)
{
    struct batch batch;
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
    } else if (!class_has_slabs(request.size_class)) {
        /* A block of whole pages gains nothing from a class unless a cache is to hold it. */
        request.size_class = CLASS_NONE;
        struct batch bare;
        if (!aligned && store_try_pages(&heap->store, pages, &bare, call)) {
            call_note(call, EVENT_UNCACHED_ALLOC);
            hand_out(heap, bare, block);
            return RMH_OK;
        }
    }
    struct request missed = request;
    rmh_status_t status = supply(heap, cache, &missed, flags, &batch, call);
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
        struct call call = cache_set_call(&heap->caches, cache);
        status =
            obtain(heap, cache, request_for(&heap->store, size, alignment), flags, &got, &call);
        in_flight_end(&call);
        room_poll(heap, cache);
    }
    if (status != RMH_OK) {
        return count_failure(heap, status);
    }
    if (heap->tracker) {
        track_alloc(heap->tracker, &heap->store.map, (uintptr_t)got.address, size, got.size);
    }
    if (flags & RMH_ZERO && (status = block_zero(heap, &got, 0, size)) != RMH_OK) {
        block_free_slow(heap, got.address, cache);
        return count_failure(heap, status);
    }
    *block = got;
    return RMH_OK;
}

SLOW_PATH rmh_status_t block_alloc_slow(rmh_heap_t *heap, size_t size, size_t alignment,
                                        unsigned flags, rmh_block_t *block, struct cache *cache)
{
    return allocate(heap, size, alignment, flags, block, cache);
}

static SLOW_PATH void *alloc_slow(rmh_heap_t *heap, size_t size)
{
    rmh_block_t block;
    return allocate(heap, size, 0, 0, &block, NULL) == RMH_OK ? block.address : NULL;
}

void *rmh_alloc(rmh_heap_t *heap, size_t size)
{
    struct cache *cache = thread_recent_cache;
    if (likely(cache_has_key(cache, (uintptr_t)heap))) {
        void *address = cache_pop(cache, cache_class(cache, size), (uintptr_t)heap);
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

rmh_status_t rmh_alloc_batch(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                             size_t count, void **addresses)
{
    if (!addresses && count != 0) {
        return count_failure(heap, fail_null("rmh_alloc_batch", "addresses"));
    }
    rmh_block_t block = {0};
    rmh_status_t status = block_check_request(heap, size, alignment, flags, &block);
    if (status == RMH_OK && count > heap->settings.max_bytes / max_size(size, BLOCK_MIN)) {
        status = fail(RMH_ERR_TOO_BIG,
                      "cannot allocate {count} blocks of {size}: the heap may not exceed {size}; "
                      "ask for fewer",
                      count, size, heap->settings.max_bytes);
    }
    count_failure(heap, status);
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
