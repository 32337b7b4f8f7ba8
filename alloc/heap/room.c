#include "alloc/heap/room.h"

#include "alloc/base/error.h"
#include "alloc/heap/cap.h"
#include "alloc/heap/supply.h"

/* How long to wait for threads that are inside their caches. */
#define NOTICE_PATIENCE (10 * MILLISECOND)

/* Keeps the search finite if the kernel starts to refuse membarrier. */
enum {
    DRAINS_MAX = 16
};

static void give_notice(const rmh_heap_t *heap)
{
    struct failure earlier = error_get();
    heap->settings.on_event(heap->settings.event_context, RMH_EVENT_ROOM, NULL);
    error_set(earlier);
}

/*
 * An owner who finds a drainer in its cache goes away, and the drainer may have missed its last
 * block. Both fence and then look here, so whichever leaves last sees that block.
 */
static void empty_caches(rmh_heap_t *heap, struct cache *cache, uint64_t patience)
{
    struct call call = cache_set_call(&heap->caches, cache);
    for (unsigned round = 0; round < DRAINS_MAX; round++) {
        cache_set_drain(&heap->caches, cache, round == 0 ? patience : 0, &call);
        sync_fence();
        if (!cache_set_has_strays(&heap->caches)) {
            break;
        }
    }
}

static void look_for_room(rmh_heap_t *heap)
{
    for (uint64_t size = atom_load(&heap->wanted_room, SEQ_CST); size != 0;) {
        struct request request = request_for(&heap->store, size, 0);
        if (!supply_fits(heap, &request)) {
            return;
        }
        if (atom_cas(&heap->wanted_room, &size, 0)) {
            give_notice(heap);
            return;
        }
    }
}

void room_look(rmh_heap_t *heap, struct cache *cache)
{
    empty_caches(heap, cache, 0);
    look_for_room(heap);
}

void room_announce(rmh_heap_t *heap)
{
    if (!heap->settings.on_event) {
        return;
    }
    /* First, for a thread that has been refused and is about to ask. */
    atom_store(&heap->unheard_room, 1, SEQ_CST);
    if (atom_load(&heap->wanted_room, SEQ_CST) != 0 && atom_swap(&heap->wanted_room, 0) != 0) {
        atom_store(&heap->unheard_room, 0, SEQ_CST);
        give_notice(heap);
    }
}

rmh_status_t rmh_notify_room(rmh_heap_t *heap, size_t size)
{
    if (!heap) {
        return fail_null("rmh_notify_room", "heap");
    }
    if (!heap->settings.on_event) {
        return fail(RMH_ERR_INVALID, "cannot give notice of room: set on_event in rmh_config_t");
    }
    if (size > heap->settings.max_pool_bytes) {
        return fail_too_big(heap, size, 0);
    }
    size = max_size(size, 1);
    uint64_t wanted = atom_load(&heap->wanted_room, SEQ_CST);
    while ((wanted == 0 || wanted > size) && !atom_cas(&heap->wanted_room, &wanted, size)) {
    }
    cache_set_drainer_fence(&heap->caches); /* Pairs with the fence in room_poll(). */

    loans_collect(&heap->loans, heap);
    if (atom_load(&heap->unheard_room, SEQ_CST) && cap_outlook(heap, size) == OUTLOOK_ROOM) {
        room_announce(heap);
    }

    /* A thread that is ending cannot give the notice, so the lock keeps it from moving blocks. */
    struct cache *cache = thread_find_cache(&heap->caches);
    sync_lock();
    empty_caches(heap, cache, NOTICE_PATIENCE);
    sync_unlock();
    look_for_room(heap);
    return RMH_OK;
}
