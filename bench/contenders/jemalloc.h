/*
 * What the jemalloc contenders share: the tunings, and the library's entry points.
 *
 * jemalloc is preloaded and never linked, so it serves no other contender's process.
 */
#ifndef BENCH_JEMALLOC_H
#define BENCH_JEMALLOC_H

#include <stdbool.h>
#include <stddef.h>

#define JEMALLOC_LIBRARY "libjemalloc.so.2"

/* The usual tuning for speed: cache blocks up to 4 MiB, and never give pages back. */
#define JEMALLOC_TUNING "tcache_max:4194304,dirty_decay_ms:-1,muzzy_decay_ms:-1"

/*
 * The best settings found: deeper caches that are
 * seldom trimmed. They fragment the heap unless a free extent of any size may be split.
 */
#define JEMALLOC_DEEP_TUNING                                                                       \
    JEMALLOC_TUNING                                                                                \
    ",tcache_gc_incr_bytes:1073741824,tcache_nslots_large:64"                                      \
    ",tcache_nslots_small_min:200,tcache_nslots_small_max:1024,lg_extent_max_active_fit:64"

typedef struct jemalloc_calls {
    void *(*malloc)(size_t size);
    void *(*mallocx)(size_t size, int flags);
    void (*sdallocx)(void *block, size_t size, int flags);
    int (*mallctl)(const char *name, void *out, size_t *out_size, void *in, size_t in_size);
} jemalloc_calls_t;

/* Fails unless jemalloc serves this process's malloc, with the tuning in force. */
jemalloc_calls_t jemalloc_load(bool deep);

/* mallctl, failing on any error. */
void jemalloc_control(const char *name, void *out, size_t out_size, void *in, size_t in_size);

#endif
