/* Statistics: counted on demand from slab words and bins, so that the fast paths count nothing. */
#ifndef ALLOC_STATS_H
#define ALLOC_STATS_H

#include "alloc/core/heap.h"

rmh_stats_t stats_collect(const rmh_heap_t *heap);

/* Only the figures for blocks and pools. */
rmh_stats_t stats_of_blocks(const rmh_heap_t *heap);

#endif
