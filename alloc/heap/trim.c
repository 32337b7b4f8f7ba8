#include "alloc/heap/trim.h"

#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/heap/hold.h"
#include "alloc/heap/room.h"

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
            if (cap_discount(heap, pool->region.length, keep)) {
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

/* Returns whether there was a pool to retire. */
static bool retire_one(rmh_heap_t *heap, size_t keep, struct trimmed *trimmed,
                       struct transit *transit)
{
    struct pool *pool = seal_one(heap, keep, transit);
    if (!pool) {
        return false;
    }
    trimmed->bytes += pool->region.length;
    pool_list_remove(&heap->store.pools, pool);
    trimmed->made_room |= hold_retire(heap, pool);
    transit_note(transit, EVENT_POOL_RETIRED);
    return true;
}

static size_t lingering_bytes(const rmh_heap_t *heap)
{
    return atom_load(&heap->growth.lingering_bytes, SEQ_CST);
}

/* Whether enough pools are retired already, so that only their peers stand in the way. */
static bool peers_will_make_room(const rmh_heap_t *heap, size_t bytes)
{
    size_t lingering = lingering_bytes(heap);
    return lingering != 0 && cap_allows_bytes(heap, bytes - min_size(bytes, lingering));
}

bool trim_could_fit(rmh_heap_t *heap, size_t bytes)
{
    size_t empty = 0;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        empty += trim_could_take(pool) ? pool->region.length : 0;
    }
    sync_read_end();
    if (empty == 0 || peers_will_make_room(heap, bytes)) {
        return cap_outlook(heap, bytes) == OUTLOOK_ROOM;
    }
    return cap_allows_bytes(heap, bytes - min_size(bytes, empty + lingering_bytes(heap)));
}

bool trim_to_fit(rmh_heap_t *heap, size_t bytes, struct transit *transit)
{
    struct trimmed trimmed = {0};
    while (cap_outlook(heap, bytes) != OUTLOOK_ROOM && !peers_will_make_room(heap, bytes) &&
           retire_one(heap, 0, &trimmed, transit)) {
        transit_note(transit, EVENT_POOL_RECYCLED);
    }
    pool_list_reclaim_excess(&heap->store.pools);
    return trimmed.bytes != 0;
}

struct trimmed trim_pools(rmh_heap_t *heap, size_t keep, struct transit *transit)
{
    struct trimmed trimmed = {0};
    if (heap->settings.flags & RMH_FIXED) {
        return trimmed;
    }
    while (retire_one(heap, keep, &trimmed, transit)) {
    }
    pool_list_reclaim(&heap->store.pools);
    return trimmed;
}

size_t rmh_trim(rmh_heap_t *heap, size_t keep_bytes)
{
    if (!heap) {
        (void)fail_null("rmh_trim", "heap");
        return 0;
    }
    loans_collect(&heap->loans, heap);
    struct transit transit = thread_transit(&heap->caches, thread_find_cache(&heap->caches));
    cache_set_drain(&heap->caches, DRAIN_PATIENCE, &transit);

    struct trimmed trimmed = trim_pools(heap, keep_bytes, &transit);
    if (trimmed.made_room) {
        room_announce(heap);
    } else {
        room_poll(heap, thread_find_cache(&heap->caches));
    }
    return trimmed.bytes;
}
