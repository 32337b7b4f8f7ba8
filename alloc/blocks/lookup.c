/* Lookups from an address to its region, keys or block. All are wait-free. */
#include "alloc/base/error.h"
#include "alloc/core/heap.h"
#include "alloc/store/checker.h"

const rmh_region_t *rmh_region_of(const rmh_heap_t *heap, const void *address)
{
    return heap ? (const rmh_region_t *)map_pool(&heap->store.map, (uintptr_t)address) : NULL;
}

const rmh_keys_t *rmh_keys_of(const rmh_heap_t *heap, const void *address, size_t registration)
{
    /* It reads nothing of the pool, which a trim may be freeing. */
    const struct pool *pool = heap ? map_pool(&heap->store.map, (uintptr_t)address) : NULL;
    return pool && registration < heap->settings.registration_count ? &pool->keys[registration]
                                                                    : NULL;
}

rmh_status_t rmh_block_of(const rmh_heap_t *heap, const void *address, rmh_block_t *block)
{
    if (!heap || !block) {
        return fail_null("rmh_block_of", heap ? "block" : "heap");
    }
    const struct map *map = &heap->store.map;
    const rmh_region_t *region = rmh_region_of(heap, address);
    if (!region) {
        return fail(RMH_ERR_NOT_FOUND, "{hex} is in no pool of this heap", address);
    }
    struct span span = span_around(map, (uintptr_t)address);
    if (span.blocks) {
        size_t size = span_block_size(span);
        uintptr_t start = span.base + round_down((uintptr_t)address - span.base, size);
        if (span_is_live(map, start)) {
            *block = (rmh_block_t){(void *)start, size, region};
            checker_widen(map, start, size);
            return RMH_OK;
        }
    }
    return fail(RMH_ERR_NOT_LIVE, "{hex} is in this heap, but in no live block", address);
}
