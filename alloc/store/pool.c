#include "alloc/store/pool.h"

#include "atomics/bitmap.h"

#include <stdlib.h>

struct pool *pool_create(size_t length)
{
    /* The page bitmap takes the place of the hints for CLASS_NONE, which has none. */
    size_t pages = length / PAGE_BYTES;
    size_t stride = bitmap_words_with_summary(pages);
    size_t bytes = sizeof(struct pool) + CACHE_LINE + CLASS_SHARED_END * stride * sizeof(atom_u64);
    struct pool *pool = calloc(1, bytes);
    if (!pool) {
        return NULL;
    }
    atom_u64 *memory = (atom_u64 *)round_up((uintptr_t)(pool + 1), CACHE_LINE);
    runs_init(&pool->pages, pages, memory);
    for (unsigned size_class = 1; size_class < CLASS_SHARED_END; size_class++) {
        hints_init(&pool->slabs[size_class], pages, memory + size_class * stride);
    }
    pool->metadata_bytes = bytes;
    return pool;
}

void pool_destroy(struct pool *pool)
{
    free(pool);
}
