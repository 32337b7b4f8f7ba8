/*
 * Hoarding: when caches must be drained rather than let the heap grow.
 *
 * They may make it grow to a multiple of the most that was seen in use. Going by what is in use now
 * would drain them again and again under a load that swells and ebbs.
 */
#ifndef ALLOC_HOARD_H
#define ALLOC_HOARD_H

#include "alloc/heap/heap.h"

/* For a heap that is about to grow. Its cost grows with the holes and slabs, but
 * only when the answer may be yes. */
bool caches_are_hoarding(rmh_heap_t *heap);

#endif
