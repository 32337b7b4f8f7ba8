/* An allocator that can give registered memory back. A process opens one, and uses one thread. */
#ifndef BENCH_PEAK_PEAK_H
#define BENCH_PEAK_PEAK_H

#include <rmaheap.h>

typedef struct shrinker {
    const char *name;
    void (*open)(const rmh_provider_t *source);
    void *(*alloc)(size_t size); /* NULL when the cap leaves no room */
    void (*free)(void *block);
    /* Sets the cap, where 0 is none, and gives back all the memory that it can. */
    void (*shrink)(size_t cap);
} shrinker_t;

extern const shrinker_t shrinker_rmaheap, shrinker_jemalloc;

#endif
