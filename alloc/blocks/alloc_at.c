/*
 * Allocating at a given address. A page counts as taken only if a live block is seen to have it, or
 * its slab. If it is in neither that nor a hole, a cache or another thread has it for a while.
 */
#include "alloc/blocks/block.h"
#include "alloc/blocks/track.h"
#include "alloc/pools/service.h"
#include "alloc/pools/trim.h"
#include "alloc/store/checker.h"

#define MOVING_TIMEOUT (200 * MILLISECOND)

static bool has_live_block(const struct map *map, struct span span)
{
    for (size_t i = 0; i < span.blocks; i++) {
        if (span_is_live(map, span_block(span, i))) {
            return true;
        }
    }
    return false;
}

static rmh_status_t keep_if_serving(struct store *store, uintptr_t address, struct op *op)
{
    if (pool_is_serving(map_pool_of_held(&store->map, address))) {
        return RMH_OK;
    }
    store_release(store, span_at(&store->map, address), 1, op);
    return RMH_ERR_AGAIN;
}

/* RMH_ERR_AGAIN, with no error recorded, if a page is out of sight or the pool has just changed. */
static rmh_status_t try_take(rmh_heap_t *heap, uintptr_t address, size_t size, struct op *op)
{
    expects(sync_is_reading() && size != 0);
    const struct map *map = &heap->store.map;
    struct pool *pool = map_pool(map, address);
    if (!pool || pool_is_retired(pool) || size > pool->pages.end * PAGE_BYTES - address) {
        return fail(RMH_ERR_NOT_FOUND,
                    "cannot allocate {size} at {hex}: no one pool has all of that; adopt the range "
                    "first",
                    size, address);
    }
    if (pool_service(pool) == POOL_RESTING) {
        pool_set_service(&heap->pools, pool, POOL_RESTING, POOL_SERVING, op);
    }
    if (pool_is_draining(pool)) {
        return fail(RMH_ERR_BUSY, "cannot allocate at {hex}: its pool is draining; use another",
                    address);
    }
    struct run run = {address / PAGE_BYTES, divide_up(address + size, PAGE_BYTES)};
    size_t free_end;
    for (;;) {
        struct hole hole = holes_around(pool, run.first, op);
        if (hole.word == 0 && span_around(map, address).blocks == 0) {
            hole = holes_scan_around(pool, run.first, op);
        }
        free_end = hole.word != 0 ? word_run(hole.word).end : run.first;
        if (free_end < run.end) {
            break;
        }
        if (holes_take_within(pool->holes, hole, run, op)) {
            return keep_if_serving(&heap->store, address, op);
        }
    }
    if (has_live_block(map, span_around(map, free_end * PAGE_BYTES))) {
        return fail(RMH_ERR_BUSY,
                    "cannot allocate {size} at {hex}: the page at {hex} is in use; restore blocks "
                    "once each, before other allocations",
                    size, address, free_end * PAGE_BYTES);
    }
    return RMH_ERR_AGAIN;
}

static rmh_status_t take(struct slow *slow, uintptr_t address, size_t size)
{
    struct backoff backoff = {0};
    for (;;) {
        sync_read_begin();
        rmh_status_t status = try_take(slow->heap, address, size, &slow->op);
        sync_read_end();
        in_flight_end(&slow->op);
        if (status != RMH_ERR_AGAIN) {
            return status;
        }
        if (!backoff_pause(&backoff, MOVING_TIMEOUT)) {
            return fail(RMH_ERR_AGAIN,
                        "cannot allocate {size} at {hex} now: another thread is moving that "
                        "memory; try again",
                        size, address);
        }
        if (backoff.pauses > 1) { /* A drain disturbs every thread, and a yield often does. */
            cache_set_drain(&slow->heap->caches, slow->cache, 0, &slow->op);
        }
    }
}

rmh_status_t rmh_alloc_at(rmh_heap_t *heap, void *address, size_t size, rmh_block_t *block)
{
    uintptr_t at = (uintptr_t)address;
    if (!heap || !block) {
        return count_failure(heap, fail_null("rmh_alloc_at", heap ? "block" : "heap"));
    }
    if (at % PAGE_BYTES != 0) {
        return count_failure(
            heap, fail(RMH_ERR_INVALID, "cannot allocate at {hex}: use a multiple of 4 KiB", at));
    }
    size_t wanted = max_size(size, 1);
    struct slow slow;
    slow_begin_long(&slow, heap);
    rmh_status_t status = slow_end(&slow, take(&slow, at, wanted));
    if (status != RMH_OK) {
        return count_failure(heap, status);
    }
    block_describe(heap, address, round_up(wanted, PAGE_BYTES), block);
    checker_alloc(block);
    if (heap->tracker) {
        track_alloc(heap->tracker, &heap->store.map, at, size, PAGE_BYTES, block->size);
    }
    return RMH_OK;
}
