/*
 * Inspection: a heap's statistics, counted on demand so that the fast paths count nothing.
 *
 * The totals come from slab words and bins; a census, by pool or by size class, from the states of
 * blocks. Each call returns copies and holds nothing afterwards, so its caller is free to do I/O.
 */
#ifndef ALLOC_INSPECT_H
#define ALLOC_INSPECT_H

#include "alloc/core/heap.h"

rmh_stats_t stats_collect(const rmh_heap_t *heap);

/* Like stats_collect(), but fills in only the figures for blocks and pools. */
rmh_stats_t stats_of_blocks(const rmh_heap_t *heap);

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

/* Lists the first few live blocks on standard error, and their total. Silent if there are none. */
void walk_report_leaks(const rmh_heap_t *heap);

#endif
