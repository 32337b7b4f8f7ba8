/* Fits: asking whether a block could be had, without taking it. */
#include "alloc/base/error.h"
#include "alloc/heap/block.h"
#include "alloc/heap/cap.h"
#include "alloc/heap/room.h"
#include "alloc/heap/supply.h"
#include "alloc/heap/trim.h"

/* The caller's own cache counts as room. */
static bool fits_now(rmh_heap_t *heap, const struct request *request)
{
    if (supply_fits(heap, request)) {
        return true;
    }
    struct cache *cache = thread_find_cache(&heap->caches);
    if (!cache) {
        return false;
    }
    cache_flush(cache);
    room_poll(heap, cache);
    return supply_fits(heap, request);
}

static rmh_status_t fits(rmh_heap_t *heap, const struct request *request)
{
    if (fits_now(heap, request)) {
        return RMH_OK;
    }
    size_t pool_bytes = request_pool_bytes(request);
    if (pool_bytes > heap->settings.max_pool_bytes) {
        return fail_too_big(heap, request->size, request->alignment);
    }
    uint64_t before = cache_set_in_flight(&heap->caches);
    bool hopeless = cap_outlook(heap, pool_bytes) == OUTLOOK_CAPPED &&
                    !(heap->settings.flags & RMH_RECYCLE_POOLS && trim_could_fit(heap, pool_bytes));
    if (supply_fits(heap, request)) {
        return RMH_OK;
    }
    if (hopeless && in_flight_stood_still(before, cache_set_in_flight(&heap->caches))) {
        return fail_full(heap, request->size);
    }
    return fail(RMH_ERR_AGAIN,
                "{size} does not fit now: it takes growth, or memory that other threads hold",
                request->size);
}

rmh_status_t rmh_fits(rmh_heap_t *heap, size_t size, size_t alignment)
{
    if (!heap) {
        return fail_null("rmh_fits", "heap");
    }
    rmh_status_t status = block_check_size(heap, size, alignment);
    if (status != RMH_OK) {
        return status;
    }
    struct request request = request_for(&heap->store, size, alignment);
    loans_collect(&heap->loans, heap);
    return fits(heap, &request);
}
