/* Changing a block's size: in place if it is whole pages, and otherwise by a copy. */
#include "alloc/blocks/block.h"
#include "alloc/blocks/marks.h"
#include "alloc/blocks/track.h"
#include "alloc/memory/provider.h"
#include "alloc/store/checker.h"

/* Describes the block that starts at `address`, if the caller holds its only reference. */
static rmh_status_t find_own_block(rmh_heap_t *heap, void *address, rmh_block_t *block)
{
    struct map *map = &heap->store.map;
    uintptr_t at = (uintptr_t)address;
    if (rmh_block_of(heap, address, block) != RMH_OK || block->address != address) {
        return fail_not_a_block(heap, "resize", address);
    }
    if (!references_are_one(map, at, block->size, span_state_now(map, at))) {
        return fail(RMH_ERR_BUSY,
                    "cannot resize the block at {hex}: it has other references; release them first",
                    address);
    }
    return RMH_OK;
}

/* Resizes `block` where it lies and returns true, or else changes nothing. */
static bool resize_in_place(rmh_heap_t *heap, rmh_block_t *block, size_t size, size_t alignment)
{
    expects(size <= BLOCK_MAX);
    struct map *map = &heap->store.map;
    uintptr_t at = (uintptr_t)block->address;
    size_t old_size = block->size;
    struct span span = span_of_block(map, at);
    size_t pages = divide_up(max_size(size, 1), PAGE_BYTES);
    struct cache *cache = thread_find_cache(&heap->caches);

    if (!span_is_slab(span) && (pages < span.pages || size > old_size)) {
        checker_resize(block, min_size(pages * PAGE_BYTES, old_size));
        struct slow slow;
        slow_begin(&slow, heap, cache);
        if (store_resize(&heap->store, span, pages, &slow.op)) {
            block->size = pages * PAGE_BYTES;
        }
        checker_resize(block, block->size);
        slow_end(&slow, RMH_OK);
    }
    if (size <= block->size && heap->tracker) {
        track_resize(heap->tracker, map, at, old_size, size, alignment, block->size);
    }
    return size <= block->size;
}

rmh_status_t rmh_resize(rmh_heap_t *heap, void *address, size_t size, rmh_block_t *block)
{
    rmh_block_t found;
    rmh_status_t status = block_check_request(heap, size, 0, 0, block);
    if (status == RMH_OK) {
        status = find_own_block(heap, address, &found);
    }
    if (status != RMH_OK) {
        return status;
    }
    if (!resize_in_place(heap, &found, size, 0)) {
        return fail(RMH_ERR_MUST_MOVE,
                    "cannot grow the block at {hex} from {size} to {size}: the memory after it is "
                    "not free, or its pool is draining; use rmh_realloc",
                    address, found.size, size);
    }
    *block = found;
    return RMH_OK;
}

static rmh_status_t move(rmh_heap_t *heap, const rmh_block_t *old, size_t size, size_t alignment,
                         unsigned flags, rmh_block_t *block)
{
    expects(block && old->address);
    const rmh_provider_t *provider = &heap->settings.provider;
    if (!provider->copy) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot move the block at {hex}: the heap never touches its memory, so give "
                    "the provider a copy function",
                    old->address);
    }
    rmh_block_t moved;
    rmh_status_t status =
        rmh_alloc_block(heap, size, alignment, flags & ~(unsigned)RMH_ZERO, &moved);
    if (status != RMH_OK) {
        return status;
    }
    size_t length = min_size(size, old->size);
    status = provider_copy(provider, &moved, old, length);
    if (status == RMH_OK && flags & RMH_ZERO) {
        status = provider_zero(provider, &moved, length, moved.size);
    }
    uintptr_t at = (uintptr_t)old->address;
    uint64_t tag = tag_of(&heap->store.map, at, old->size, span_state_now(&heap->store.map, at));
    if (status == RMH_OK && tag != 0) {
        status = rmh_set_tag(heap, moved.address, tag);
    }
    rmh_free(heap, status == RMH_OK ? old->address : moved.address);
    if (status == RMH_OK) {
        *block = moved;
    }
    return status;
}

/*
 * Zeroes what a block will keep beyond `size`, so that a later growth finds zeros there. This comes
 * before the shrinking, which could not be undone if the provider failed.
 */
static rmh_status_t zero_before_shrinking(rmh_heap_t *heap, const rmh_block_t *block, size_t size)
{
    size_t kept = block->size;
    if (!span_is_slab(span_of_block(&heap->store.map, (uintptr_t)block->address))) {
        kept = min_size(kept, round_up(max_size(size, 1), PAGE_BYTES));
    }
    return provider_zero(&heap->settings.provider, block, size, kept);
}

rmh_status_t rmh_realloc(rmh_heap_t *heap, void *address, size_t size, size_t alignment,
                         unsigned flags, rmh_block_t *block)
{
    if (!address) {
        return rmh_alloc_block(heap, size, alignment, flags, block);
    }
    rmh_block_t old;
    rmh_status_t status = block_check_request(heap, size, alignment, flags, block);
    if (status == RMH_OK) {
        status = find_own_block(heap, address, &old);
    }
    if (status != RMH_OK) {
        return status;
    }
    if (pool_is_draining((const struct pool *)old.region)) {
        /* A block that cannot move may still shrink where it is. */
        struct failure earlier = error_get();
        status = move(heap, &old, size, alignment, flags, block);
        if (status == RMH_OK || size > old.size) {
            return status;
        }
        error_set(earlier);
    }
    /* A block in the headroom may grow in place only with RMH_USE_HEADROOM. */
    bool may_stay = (uintptr_t)address % max_size(alignment, 1) == 0 &&
                    (size <= old.size || flags & RMH_USE_HEADROOM ||
                     ((const struct pool *)old.region)->kind != POOL_HEADROOM);
    if (may_stay && flags & RMH_ZERO &&
        (status = zero_before_shrinking(heap, &old, size)) != RMH_OK) {
        return status;
    }
    rmh_block_t resized = old;
    if (!may_stay || !resize_in_place(heap, &resized, size, alignment)) {
        return move(heap, &old, size, alignment, flags, block);
    }
    if (flags & RMH_ZERO && (status = provider_zero(&heap->settings.provider, &resized, old.size,
                                                    resized.size)) != RMH_OK) {
        resize_in_place(heap, &resized, old.size, 0);
        return status;
    }
    *block = resized;
    return RMH_OK;
}
