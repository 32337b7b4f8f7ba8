/*
 * A budget in bytes for a thread's cache, in jemalloc's terms: a largest size, and slots per class.
 *
 * Only the classes that the workload asks for are charged. With every slot of those full, the cache
 * is within the budget.
 */
#ifndef BENCH_JEMALLOC_CACHE_H
#define BENCH_JEMALLOC_CACHE_H

#include <stddef.h>

typedef struct jemalloc_cache {
    size_t largest; /* tcache_max */
    unsigned small_slots;
    unsigned large_slots;
} jemalloc_cache_t;

/* Covers as many of the sizes as it can, and then deepens all alike, up to the usual tuning. */
jemalloc_cache_t jemalloc_cache_within(size_t budget, size_t least_size, size_t most_size);

#endif
