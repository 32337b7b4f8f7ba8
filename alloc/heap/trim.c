#include "alloc/heap/trim.h"

#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/heap/hold.h"
#include "alloc/heap/room.h"

/* How many pools one walk of the list can retire. */
enum {
    BATCH_POOLS = 256
};

/* Takes a pool's pages and discounts it, unless it is in use or fewer than `keep` would remain. */
static bool seal(rmh_heap_t *heap, struct pool *pool, size_t keep, struct call *call)
{
    in_flight_begin(call);
    bool sealed = holes_take_pool(&heap->store.ordinary.holes, pool, call);
    if (sealed && !cap_discount(heap, pool->region.length, keep)) {
        store_give(&heap->store, pool, pool->pages, call);
        sealed = false;
    }
    /* From here the pool shows as charged but not settled, which says that it is on its way out. */
    in_flight_end(call);
    return sealed;
}

static bool can_spare(const rmh_heap_t *heap, const struct pool *pool, size_t keep)
{
    size_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    return pool->region.length <= registered - min_size(registered, keep);
}

/* Seals up to `most` pools, the youngest that can go. Returns how many. */
static size_t seal_youngest(rmh_heap_t *heap, size_t keep, size_t most, struct pool **sealed,
                            struct call *call)
{
    struct pool *ring[BATCH_POOLS];
    size_t count = 0;
    size_t seen;
    sync_read_begin();
    do {
        seen = 0;
        FOR_EACH_POOL (pool, &heap->store.pools) {
            if (can_spare(heap, pool, keep) && trim_could_take(heap, pool)) {
                ring[seen++ % BATCH_POOLS] = pool;
            }
        }
        for (size_t age = 0; age < min_size(seen, BATCH_POOLS) && count < most; age++) {
            struct pool *pool = ring[(seen - 1 - age) % BATCH_POOLS];
            if (can_spare(heap, pool, keep) && seal(heap, pool, keep, call)) {
                sealed[count++] = pool;
            }
        }
    } while (seen != 0 && count == 0);
    sync_read_end();
    return count;
}

/* Returns whether there was a pool to retire. */
static bool retire(rmh_heap_t *heap, size_t keep, size_t most, struct trimmed *trimmed,
                   struct call *call)
{
    struct pool *pools[BATCH_POOLS];
    size_t count = seal_youngest(heap, keep, most, pools, call);
    if (count != 0) {
        pool_list_remove(&heap->store.pools, pools, count);
    }
    for (size_t i = 0; i < count; i++) {
        trimmed->bytes += pools[i]->region.length;
        trimmed->made_room |= hold_retire(heap, pools[i]);
        call_note(call, EVENT_POOL_RETIRED);
    }
    return count != 0;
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
        empty += trim_could_take(heap, pool) ? pool->region.length : 0;
    }
    sync_read_end();
    if (empty == 0 || peers_will_make_room(heap, bytes)) {
        return cap_outlook(heap, bytes) == OUTLOOK_ROOM;
    }
    return cap_allows_bytes(heap, bytes - min_size(bytes, empty + lingering_bytes(heap)));
}

bool trim_to_fit(rmh_heap_t *heap, size_t bytes, struct call *call)
{
    struct trimmed trimmed = {0};
    while (cap_outlook(heap, bytes) != OUTLOOK_ROOM && !peers_will_make_room(heap, bytes) &&
           retire(heap, 0, 1, &trimmed, call)) {
        call_note(call, EVENT_POOL_RECYCLED);
    }
    pool_list_reclaim_excess(&heap->store.pools);
    return trimmed.bytes != 0;
}

struct trimmed trim_pools(rmh_heap_t *heap, size_t keep, struct call *call)
{
    struct trimmed trimmed = {0};
    cache_set_discard(&heap->caches);
    if (heap->settings.flags & RMH_FIXED) {
        return trimmed;
    }
    while (retire(heap, keep, BATCH_POOLS, &trimmed, call)) {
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
    struct call call = cache_set_call(&heap->caches, thread_find_cache(&heap->caches));
    cache_set_drain(&heap->caches, thread_find_cache(&heap->caches), DRAIN_TIMEOUT, &call);

    struct trimmed trimmed = trim_pools(heap, keep_bytes, &call);
    if (trimmed.made_room) {
        room_announce(heap);
    } else {
        room_poll(heap, thread_find_cache(&heap->caches));
    }
    return trimmed.bytes;
}
