/* Steps: how large the next pool should be. */
#ifndef ALLOC_STEP_H
#define ALLOC_STEP_H

#include "alloc/heap/heap.h"

/* The size that the next pool should have, if it is for blocks of `block_bytes`. */
size_t step_size(const rmh_heap_t *heap, size_t block_bytes);

/*
 * The same, for the holder of a ticket. A heap that must grow although blocks are coming back is
 * probably near its peak, where most of a full step would never be used, so it takes a short one.
 */
size_t step_on_demand(rmh_heap_t *heap, size_t block_bytes);

#endif
