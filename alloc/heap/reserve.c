/* Reserve: growing ahead of a known demand. */
#include "alloc/base/error.h"
#include "alloc/heap/growth.h"
#include "alloc/heap/supply.h"
#include "alloc/heap/trim.h"

static size_t room_in_pool(const struct map *map, const struct pool *pool,
                           const struct request *request)
{
    const struct runs *pages = &pool->pages;
    size_t room = 0;
    for (size_t start = runs_next_clear(pages, 0); start < pages->length;) {
        size_t end = runs_next_taken(pages, start + 1);
        room += store_blocks_in_run(request, end - start);
        start = runs_next_clear(pages, end);
    }
    struct slab slab;
    for (size_t page = 0; slab_next(map, pool, &page, &slab);) {
        room += slab.size_class == request->size_class ? count_bits(slab_free_bits(map, slab)) : 0;
    }
    return room;
}

/* How many of `count` blocks the listed pools have no room for. Caches do not count as room. */
static size_t blocks_missing(rmh_heap_t *heap, const struct request *request, size_t count)
{
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        count -= count ? min_size(count, room_in_pool(&heap->store.map, pool, request)) : 0;
    }
    sync_read_end();
    return count;
}

static size_t block_bytes(const struct request *request)
{
    return request->size_class == CLASS_NONE ? request_pool_bytes(request)
                                             : class_size(request->size_class);
}

static rmh_status_t reserve(rmh_heap_t *heap, const struct request *request, size_t count,
                            struct transit *transit)
{
    size_t size = block_bytes(request);
    struct backoff wait = {0};
    bool scraped = false;
    for (size_t missing; (missing = blocks_missing(heap, request, count)) != 0;) {
        size_t bytes = missing * size;
        enum outlook outlook = growth_outlook(heap, bytes);
        if (outlook == OUTLOOK_ROOM && growth_take_ticket(heap, &wait, transit)) {
            size_t added;
            size_t wanted = max_size(round_up(bytes, CHUNK_BYTES), growth_step(heap, size));
            rmh_status_t status = blocks_missing(heap, request, count) == 0
                                      ? RMH_OK
                                      : growth_add(heap, size, wanted, &added, transit);
            growth_return_ticket(heap);
            if (status != RMH_OK) {
                return status;
            }
        } else if (outlook != OUTLOOK_CAPPED) {
            if (!backoff_pause(&wait, GROWTH_PATIENCE)) {
                return fail(RMH_ERR_AGAIN, "cannot reserve now: another thread is still "
                                           "registering or releasing a pool; try again");
            }
        } else if (!scraped) {
            scraped = true;
            cache_set_drain(&heap->caches, MILLISECOND, transit);
            if (heap->settings.flags & RMH_RECYCLE_POOLS && blocks_missing(heap, request, count) &&
                trim_could_fit(heap, bytes)) {
                trim_to_fit(heap, bytes, transit);
            }
        } else {
            return fail(RMH_ERR_FULL,
                        "cannot reserve {count} blocks of {size}: {count} of them do not fit under "
                        "the cap of {size}; free blocks or raise max_bytes (RMH_MAX_BYTES)",
                        count, size, missing, heap->settings.max_bytes);
        }
    }
    return RMH_OK;
}

rmh_status_t rmh_reserve(rmh_heap_t *heap, size_t size, size_t count)
{
    if (!heap) {
        return fail_null("rmh_reserve", "heap");
    }
    if (size > heap->settings.max_pool_bytes) {
        return fail_too_big(heap, size, 0);
    }
    struct request request = request_for(size, 0);
    if (block_bytes(&request) > heap->settings.max_pool_bytes) {
        request.size_class = CLASS_NONE;
    }
    if (count > heap->settings.max_bytes / block_bytes(&request)) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot reserve {count} blocks of {size}: the heap may not exceed {size}; ask "
                    "for fewer or raise max_bytes (RMH_MAX_BYTES)",
                    count, block_bytes(&request), heap->settings.max_bytes);
    }
    struct failure earlier = error_get();
    struct transit transit = thread_transit(&heap->caches, thread_find_cache(&heap->caches));
    rmh_status_t status = reserve(heap, &request, count, &transit);
    if (status == RMH_OK) {
        error_set(earlier);
    }
    return status;
}
