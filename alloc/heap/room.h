/*
 * Room: the one-shot notice that a block would fit again.
 *
 * Asking for it records the size and then drains every cache, so the next free of each thread takes
 * a slow path. Every slow path ends by looking for a request, and if there is one, flushes its
 * cache and sees whether the size fits. Each side writes before it reads, so one sees the other.
 */
#ifndef ALLOC_ROOM_H
#define ALLOC_ROOM_H

#include "alloc/heap/heap.h"

/* Call it outside caches, read sections and locks, after anything that may have made room. */
void room_look(rmh_heap_t *heap, struct cache *cache);

static inline void room_poll(rmh_heap_t *heap, struct cache *cache)
{
    if (heap->settings.on_event) {
        cache_set_owner_fence(&heap->caches); /* Pairs with the fence in rmh_notify_room(). */
        if (atom_load(&heap->wanted_room, SEQ_CST) != 0) {
            room_look(heap, cache);
        }
    }
}

/* Gives the notice, if one is wanted, without looking. */
void room_announce(rmh_heap_t *heap);

#endif
