/*
 * The notice of room: one RMH_EVENT_ROOM, once an allocation of some size would succeed.
 *
 * Asking records the size and then drains every cache, so each thread's next free is a slow call.
 * Every slow call ends by looking for a request, and if there is one, asks for the verdict on it.
 * Each side writes before it reads, so one sees the other. Only slow.h gives the notice.
 */
#ifndef ALLOC_NOTICE_H
#define ALLOC_NOTICE_H

#include "alloc/core/heap.h"

/* A request is twice its size, plus this if an asker would grow the heap to have its block. */
#define NOTICE_WOULD_GROW UINT64_C(1)

/* Remembers that this thread was refused, and whether that was because it may not grow the heap. */
void notice_note_refusal(rmh_heap_t *heap, bool may_not_grow);

/* Records a request. The caller's slow call then ends by looking for room. */
void notice_request(rmh_heap_t *heap, struct cache *cache, size_t size);

/* Makes the pending request due on growth or recycling too, as after the release of a pool. */
void notice_count_growth(rmh_heap_t *heap);

/* Gives the notice if a request is pending and could be served. */
void notice_give_if_due(rmh_heap_t *heap, struct cache *cache);

#endif
