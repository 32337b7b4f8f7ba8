/*
 * Census: statistics by pool and by size class, counted from the marks of live blocks.
 *
 * Each call returns copies and holds nothing afterwards, so its caller is free to do I/O.
 */
#ifndef ALLOC_CENSUS_H
#define ALLOC_CENSUS_H

#include "alloc/core/heap.h"

enum {
    CENSUS_CELLS = 64
};

/* A pool, and how full each of its equal cells is. */
struct pool_census {
    rmh_pool_stats_t stats;
    size_t slab_bytes[CENSUS_CELLS];
    size_t live_bytes[CENSUS_CELLS];
};

/* Counts the pool with the least id above `after_id`. False if there is none. */
bool census_pool(const rmh_heap_t *heap, uint64_t after_id, struct pool_census *census);

void census_classes(const rmh_heap_t *heap, rmh_class_stats_t classes[CLASS_END]);

#endif
