/*
 * The notice of room: one RMH_EVENT_ROOM, or one ring of a queue's bell, once an allocation of some
 * size would succeed.
 *
 * Asking records the size and then drains every cache, so each thread's next free is a slow call.
 * Every slow call ends by looking for a request, and if there is one, asks for the verdict on it.
 * Each side writes before it reads, so one sees the other. Only slow.h gives the notice.
 */
#ifndef ALLOC_NOTICE_H
#define ALLOC_NOTICE_H

#include "alloc/core/heap.h"

/* Remembers that this thread was refused, and whether that was because it may not grow the heap. */
void notice_note_refusal(rmh_heap_t *heap, bool may_not_grow);

/* Asks for the event. The caller's slow call then ends by looking for room. */
void notice_request(rmh_heap_t *heap, struct cache *cache, size_t size);

/* Whether a waiter has a request pending, and for what. */
bool notice_is_asked(const rmh_heap_t *heap, enum waiter_kind waiter, struct request *request);

/*
 * For the first of a queue, who must then look for room. With `would_grow`, the bell also rings if
 * growth or recycling could give it. Withdrawing takes back the request, if it is still there.
 */
void notice_request_bell(rmh_heap_t *heap, enum waiter_kind queue, const struct request *request,
                         bool would_grow);
void notice_withdraw(rmh_heap_t *heap, enum waiter_kind queue);

/*
 * A peer's free tells nobody, so a wait has to collect. The first says whether any block is on
 * loan. If none is, the second, which follows every new loan, rings that queue's bell.
 */
bool notice_ask_for_loans(rmh_heap_t *heap, enum waiter_kind queue);
void notice_tell_of_loan(rmh_heap_t *heap);

/* Makes the pending requests due on growth or recycling too, as after the release of a pool. */
void notice_count_growth(rmh_heap_t *heap);

/* Gives the notice for each request that is pending and could be served. */
void notice_give_if_due(rmh_heap_t *heap, struct cache *cache);

#endif
