/*
 * Supply: what an allocation does when the store has nothing ready for it.
 *
 * It first collects what peers have freed. Then it grows the heap if the cap allows, and otherwise
 * calls in every cache and takes whatever fits.
 * RMH_ERR_FULL is proved (call.h). Where other threads keep that proof from finishing, the answer
 * after a bounded wait is RMH_ERR_AGAIN.
 */
#ifndef ALLOC_SUPPLY_H
#define ALLOC_SUPPLY_H

#include "alloc/heap/heap.h"

/* Gets one block. The caller is outside its cache, and closes the transit. */
rmh_status_t supply(rmh_heap_t *heap, struct cache *cache, const struct request *request,
                    unsigned flags, struct batch *batch, struct call *call);

/* Whether the store could serve a request without the headroom. Takes nothing. */
bool supply_fits(rmh_heap_t *heap, const struct request *request);

/* Records why no pool of this heap could hold a block. */
rmh_status_t fail_too_big(const rmh_heap_t *heap, size_t size, size_t alignment);

/* Records which cap leaves no room for a block. */
rmh_status_t fail_full(const rmh_heap_t *heap, size_t size);

#endif
