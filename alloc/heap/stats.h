/* Statistics: counted on demand from slab words and bins, so that the fast paths count nothing. */
#ifndef ALLOC_STATS_H
#define ALLOC_STATS_H

#include "alloc/heap/heap.h"

rmh_stats_t stats_collect(const rmh_heap_t *heap);

/* The pages of a pool that are in no slab. */
struct free_space {
    size_t bytes;
    size_t longest_run_bytes;
};

/* Needs a read section. */
struct free_space stats_free_space(const struct pool *pool);

#endif
