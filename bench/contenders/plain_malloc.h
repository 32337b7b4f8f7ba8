/* The timed calls of a contender that is just a library's malloc and free. */
#ifndef BENCH_PLAIN_MALLOC_H
#define BENCH_PLAIN_MALLOC_H

#include "harness/preload.h"

#include <stddef.h>

static void *(*plain_malloc)(size_t size);
static void (*plain_free)(void *block);

static inline void plain_bind(const char *library)
{
    preload_bind(library, "malloc", &plain_malloc);
    preload_bind(library, "free", &plain_free);
}

static inline void *plain_alloc_block(void *local, size_t size)
{
    (void)local;
    return plain_malloc(size);
}

static inline void plain_free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    plain_free(block);
}

#endif
