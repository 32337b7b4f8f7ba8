/* Allocating: from the cache, else from the store, else from whatever supply can find. */
#include "alloc/base/error.h"
#include "alloc/heap/block.h"
#include "alloc/heap/room.h"
#include "alloc/heap/supply.h"
#include "alloc/heap/track.h"

rmh_status_t count_failure(rmh_heap_t *heap, rmh_status_t status)
{
    if (heap && status != RMH_OK && (unsigned)status < STATUS_COUNT) {
        atom_add(&heap->failures[status], 1);
    }
    return status;
}

rmh_status_t block_check_size(const rmh_heap_t *heap, size_t size, size_t alignment)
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

rmh_status_t block_check_request(const rmh_heap_t *heap, size_t size, size_t alignment,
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

static rmh_status_t alloc_uncached(rmh_heap_t *heap, struct request *request, unsigned flags,
                                   bool searched, rmh_block_t *block, struct transit *transit)
{
    struct batch batch;
    request->keep = 1;
    if (searched || !store_take(&heap->store, request, &batch, transit)) {
        flags |= heap->settings.flags & RMH_MAINTAINED ? RMH_NO_WAIT : 0;
        rmh_status_t status = supply(heap, request, flags, &batch, transit);
        if (status != RMH_OK) {
            return status;
        }
    }
    uintptr_t address = slab_block(batch.slab, first_bit(batch.bits));
    map_mark_live(&heap->store.map, address);
    block_describe(heap, (void *)address, slab_block_size(batch.slab), block);
    transit_note(transit, EVENT_UNCACHED_ALLOC);
    return RMH_OK;
}

static rmh_status_t obtain(rmh_heap_t *heap, struct cache *cache, struct request request,
                           unsigned flags, rmh_block_t *block)
{
    struct transit transit = thread_transit(&heap->caches, cache);
    request.headroom = flags & RMH_USE_HEADROOM;

    void *address = NULL;
    bool entered = block_enter_cache(heap, cache, request.size_class, &transit);
    if (entered) {
        address = cache_alloc(cache, &request, &transit);
        cache_leave(cache);
    }
    rmh_status_t status = RMH_OK;
    if (address) {
        block_describe(heap, address, class_size(request.size_class), block);
    } else {
        status = alloc_uncached(heap, &request, flags, entered, block, &transit);
    }
    transit_close(&transit);
    room_poll(heap, cache);
    return status;
}

SLOW_PATH rmh_status_t block_alloc_slow(rmh_heap_t *heap, size_t size, size_t alignment,
                                        unsigned flags, rmh_block_t *block, struct cache *cache)
{
    rmh_block_t got;
    rmh_status_t status = block_check_request(heap, size, alignment, flags, block);
    if (status == RMH_OK) {
        cache = cache ? cache : thread_cache(&heap->caches);
        status = obtain(heap, cache, request_for(size, alignment), flags, &got);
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

static SLOW_PATH void *alloc_slow(rmh_heap_t *heap, size_t size)
{
    rmh_block_t block;
    return block_alloc_slow(heap, size, 0, 0, &block, NULL) == RMH_OK ? block.address : NULL;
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
