/* Reserve: growing ahead of a known demand. */
#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/heap/growth.h"
#include "alloc/heap/room.h"
#include "alloc/heap/step.h"
#include "alloc/heap/supply.h"
#include "alloc/heap/trim.h"

static size_t room_in_pool(const struct store *store, const struct pool *pool,
                           const struct request *request)
{
    size_t room = 0;
    for (struct piece piece = {0}; store_next_piece(store, pool, &piece);) {
        if (!piece.span.blocks) {
            room += request_blocks_in(request, run_length(piece.run));
        } else if (piece.span.size_class == request->size_class) {
            room += count_bits(slab_free_bits(&store->map, piece.span));
        }
    }
    return room;
}

/* How many of `count` blocks the listed pools have no room for. Caches do not count as room. */
static size_t blocks_missing(rmh_heap_t *heap, const struct request *request, size_t count,
                             bool without_empty_pools)
{
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        if (count != 0 && pool->kind != POOL_HEADROOM &&
            !(without_empty_pools && trim_could_take(heap, pool))) {
            count -= min_size(count, room_in_pool(&heap->store, pool, request));
        }
    }
    sync_read_end();
    return count;
}

/* Adds one pool towards the `*missing` blocks, unless another thread has made room meanwhile. */
static rmh_status_t add_pool(rmh_heap_t *heap, const struct request *request, size_t count,
                             size_t *missing, struct call *call)
{
    *missing = min_size(*missing, blocks_missing(heap, request, count, false));
    if (*missing == 0) {
        return RMH_OK;
    }
    size_t size = request_block_bytes(request);
    size_t wanted = max_size(round_up(*missing * size, CHUNK_BYTES), step_size(heap, size));
    size_t added;
    rmh_status_t status = growth_add(heap, size, wanted, &added, call);
    *missing -= min_size(*missing, request_blocks_in(request, added / PAGE_BYTES));
    return status;
}

/* At the cap: calls in the caches, and trades empty pools if that is allowed and would help. */
static void make_room(rmh_heap_t *heap, const struct request *request, size_t count,
                      struct call *call)
{
    cache_set_drain(&heap->caches, thread_find_cache(&heap->caches), DRAIN_TIMEOUT, call);
    if (heap->settings.flags & RMH_RECYCLE_POOLS && blocks_missing(heap, request, count, false)) {
        size_t bytes = blocks_missing(heap, request, count, true) * request_block_bytes(request);
        if (trim_could_fit(heap, bytes)) {
            trim_to_fit(heap, bytes, call);
        }
    }
}

static rmh_status_t reserve(rmh_heap_t *heap, const struct request *request, size_t count,
                            struct call *call)
{
    size_t size = request_block_bytes(request);
    size_t missing = blocks_missing(heap, request, count, false);
    uint64_t transits = 0;
    bool made_room = false;
    struct backoff wait = {0};
    rmh_status_t status = RMH_OK;
    while (missing != 0 && status == RMH_OK) {
        enum outlook outlook = cap_outlook(heap, missing * size);
        if (outlook == OUTLOOK_ROOM && growth_take_ticket(heap, &wait, call)) {
            status = add_pool(heap, request, count, &missing, call);
            growth_return_ticket(heap);
        } else if (outlook != OUTLOOK_CAPPED) {
            if (!backoff_pause(&wait, GROWTH_PATIENCE)) {
                status = fail(RMH_ERR_AGAIN, "cannot reserve now: another thread is still "
                                             "registering or releasing a pool; try again");
            }
        } else if (!made_room) {
            made_room = true;
            make_room(heap, request, count, call);
            transits = cache_set_in_flight(&heap->caches);
            missing = blocks_missing(heap, request, count, false);
        } else if (!in_flight_stood_still(transits, cache_set_in_flight(&heap->caches))) {
            status = fail(RMH_ERR_AGAIN, "cannot reserve now: the heap is at its cap, and other "
                                         "threads have memory in transit; try again");
        } else if (cap_allows_bytes(heap, missing * size)) {
            status = fail(RMH_ERR_FULL,
                          "cannot reserve {count} blocks of {size}: {count} of them do not fit in "
                          "{count} pools; free blocks or raise max_pools (RMH_MAX_POOLS)",
                          count, size, missing, heap->settings.max_pools);
        } else {
            status = fail(RMH_ERR_FULL,
                          "cannot reserve {count} blocks of {size}: {count} of them do not fit "
                          "under the cap of {size}; free blocks or raise max_bytes (RMH_MAX_BYTES)",
                          count, size, missing, heap->settings.max_bytes);
        }
    }
    return status;
}

/* The most blocks of `size` that the limits would let an empty heap hold. */
static size_t most_blocks(const struct settings *settings, size_t size)
{
    size_t pool = settings->max_pool_bytes;
    size_t bytes = settings->max_bytes - settings->headroom_bytes;
    return bytes / pool * (pool / size) + bytes % pool / size;
}

rmh_status_t rmh_reserve(rmh_heap_t *heap, size_t size, size_t count)
{
    if (!heap) {
        return fail_null("rmh_reserve", "heap");
    }
    if (size > heap->settings.max_pool_bytes) {
        return fail_too_big(heap, size, 0);
    }
    struct request request = request_for(&heap->store, size, 0);
    if (request_block_bytes(&request) > heap->settings.max_pool_bytes) {
        request.size_class = CLASS_NONE;
    }
    if (count > most_blocks(&heap->settings, request_block_bytes(&request))) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot reserve {count} blocks of {size}: the heap may not exceed {size}; ask "
                    "for fewer or raise max_bytes (RMH_MAX_BYTES)",
                    count, request_block_bytes(&request), heap->settings.max_bytes);
    }
    struct failure earlier = error_get();
    loans_collect(&heap->loans, heap);
    struct call call = cache_set_call(&heap->caches, thread_find_cache(&heap->caches));
    rmh_status_t status = reserve(heap, &request, count, &call);
    if (status == RMH_OK) {
        error_set(earlier);
    }
    room_poll(heap, thread_find_cache(&heap->caches));
    return status;
}
