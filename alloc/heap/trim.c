#include "alloc/heap/trim.h"

#include "alloc/base/error.h"
#include "alloc/heap/growth.h"
#include "alloc/heap/room.h"

#define CACHE_PATIENCE (100 * MILLISECOND)

/* Recycling waits for a grace period only once this much metadata is waiting for one. */
#define RETIRED_BYTES_MAX (4 * MIB)

static struct pool *youngest_empty(rmh_heap_t *heap, size_t keep)
{
    size_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    size_t spare = registered - min_size(registered, keep);
    struct pool *youngest = NULL;
    FOR_EACH_POOL (pool, &heap->store.pools) {
        if (pool->region.length <= spare && trim_could_take(pool)) {
            youngest = pool;
        }
    }
    return youngest;
}

/* Seals and discounts a pool that can go, or returns NULL. */
static struct pool *seal_one(rmh_heap_t *heap, size_t keep, struct transit *transit)
{
    struct pool *pool;
    sync_read_begin();
    while ((pool = youngest_empty(heap, keep))) {
        transit_open(transit);
        if (runs_claim(&pool->pages, 0, pool->pages.length)) {
            if (growth_discount(heap, pool->region.length, keep)) {
                break;
            }
            runs_release(&pool->pages, 0, pool->pages.length);
        }
    }
    sync_read_end();
    /* From here the pool shows as charged but not registered, which says that it is in flight. */
    transit_close(transit);
    return pool;
}

/* Returns the bytes released. */
static size_t release_one(rmh_heap_t *heap, size_t keep, struct transit *transit)
{
    struct pool *pool = seal_one(heap, keep, transit);
    if (!pool) {
        return 0;
    }
    size_t length = pool->region.length;
    pool_list_remove(&heap->store.pools, pool);
    growth_deregister(heap, pool);
    growth_refund(heap, length);
    pool_list_retire(&heap->store.pools, pool);
    transit_note(transit, EVENT_POOL_RETIRED);
    return length;
}

bool trim_could_fit(rmh_heap_t *heap, size_t bytes)
{
    size_t empty = 0;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        empty += trim_could_take(pool) ? pool->region.length : 0;
    }
    sync_read_end();
    if (empty == 0) {
        return growth_outlook(heap, bytes) == OUTLOOK_ROOM;
    }
    return growth_allows_bytes(heap, bytes - min_size(bytes, empty));
}

bool trim_to_fit(rmh_heap_t *heap, size_t bytes, struct transit *transit)
{
    bool released = false;
    while (growth_outlook(heap, bytes) != OUTLOOK_ROOM && release_one(heap, 0, transit) != 0) {
        transit_note(transit, EVENT_POOL_RECYCLED);
        released = true;
    }
    if (atom_load(&heap->store.pools.retired_bytes, RELAXED) > RETIRED_BYTES_MAX) {
        pool_list_reclaim(&heap->store.pools);
    }
    return released;
}

size_t trim_pools(rmh_heap_t *heap, size_t keep, struct transit *transit)
{
    if (heap->settings.flags & RMH_FIXED) {
        return 0;
    }
    size_t released = 0;
    for (size_t bytes; (bytes = release_one(heap, keep, transit)) != 0;) {
        released += bytes;
    }
    pool_list_reclaim(&heap->store.pools);
    return released;
}

size_t rmh_trim(rmh_heap_t *heap, size_t keep_bytes)
{
    if (!heap) {
        (void)fail_null("rmh_trim", "heap");
        return 0;
    }
    struct transit transit = thread_transit(&heap->caches, thread_find_cache(&heap->caches));
    cache_set_drain(&heap->caches, CACHE_PATIENCE, &transit);

    size_t released = trim_pools(heap, keep_bytes, &transit);
    if (released != 0) {
        room_announce(heap);
    } else {
        room_poll(heap, thread_find_cache(&heap->caches));
    }
    return released;
}
