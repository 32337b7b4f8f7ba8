#include "alloc/heap/trim.h"

#include "alloc/base/error.h"
#include "alloc/heap/growth.h"
#include "alloc/provider/provider.h"

#define CACHE_PATIENCE (100 * MILLISECOND)

/* Recycling waits for a grace period only once this much metadata is waiting for one. */
#define RETIRED_BYTES_MAX (4 * MIB)

/* Takes a pool's bytes off the count, unless fewer than `keep` would remain. */
static bool discount(rmh_heap_t *heap, size_t length, size_t keep)
{
    uint64_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    while (registered >= length && registered - length >= keep) {
        if (atom_cas(&heap->growth.registered_bytes, &registered, registered - length)) {
            return true;
        }
    }
    return false;
}

static struct pool *youngest_empty(rmh_heap_t *heap, size_t keep)
{
    size_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    size_t spare = registered - min_size(registered, keep);
    struct pool *youngest = NULL;
    FOR_EACH_POOL (pool, &heap->store.pools) {
        if (pool->region.length <= spare && pool_is_empty(pool)) {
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
            if (discount(heap, pool->region.length, keep)) {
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
    /* Before the release, after which a new pool may take the same addresses. */
    map_erase(&heap->store.map, pool_address(pool, 0), length);
    provider_release(&heap->settings.provider, &pool->region);
    atom_sub(&heap->growth.charged_bytes, length);
    pool_list_retire(&heap->store.pools, pool);
    transit_note(transit, EVENT_POOL_RETIRED);
    return length;
}

bool trim_could_fit(rmh_heap_t *heap, size_t bytes)
{
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        bytes -= pool_is_empty(pool) ? min_size(bytes, pool->region.length) : 0;
    }
    sync_read_end();
    return growth_outlook(heap, bytes) == OUTLOOK_ROOM;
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

size_t rmh_trim(rmh_heap_t *heap, size_t keep_bytes)
{
    if (!heap) {
        (void)fail_null("rmh_trim", "heap");
        return 0;
    }
    struct transit transit = thread_transit(&heap->caches, thread_find_cache(&heap->caches));
    cache_set_drain(&heap->caches, CACHE_PATIENCE, &transit);

    size_t released = 0;
    for (size_t bytes; (bytes = release_one(heap, keep_bytes, &transit)) != 0;) {
        released += bytes;
    }
    pool_list_reclaim(&heap->store.pools);
    return released;
}
