#include "jemalloc_cache.h"

enum {
    FIRST_CLASS = 8,
    LEAST_LARGE_CLASS = 16 << 10,
    LAST_CACHED_CLASS = 8 << 20,
    MOST_SMALL_SLOTS = 1024,
    MOST_LARGE_SLOTS = 64
};

/* Multiples of 16 B, and from 64 B four classes to a doubling. */
static size_t next_class(size_t size)
{
    size_t step = 16;
    while (step * 8 <= size) {
        step *= 2;
    }
    return (size / step + 1) * step;
}

static unsigned at_most(size_t value, unsigned most)
{
    return value < most ? (unsigned)value : most;
}

jemalloc_cache_t jemalloc_cache_within(size_t budget, size_t least_size, size_t most_size)
{
    size_t largest = FIRST_CLASS;
    size_t layer_bytes = 0; /* a layer is the least depth: one large slot, or two small ones */
    for (size_t size = next_class(largest); size <= LAST_CACHED_CLASS && largest < most_size;
         size = next_class(size)) {
        size_t bytes = size < least_size ? 0 : size < LEAST_LARGE_CLASS ? 2 * size : size;
        if (layer_bytes + bytes > budget) {
            break;
        }
        layer_bytes += bytes;
        largest = size;
    }
    size_t layers = layer_bytes != 0 ? budget / layer_bytes : 1;
    return (jemalloc_cache_t){
        .largest = largest,
        .small_slots = 2 * at_most(layers, MOST_SMALL_SLOTS / 2),
        .large_slots = at_most(layers, MOST_LARGE_SLOTS),
    };
}
