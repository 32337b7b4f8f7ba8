/* The tunings of the jemalloc contenders. */
#ifndef BENCH_JEMALLOC_H
#define BENCH_JEMALLOC_H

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

/* For the private copy: jemalloc's largest cache limit, and no arena apart for huge blocks. */
#define JEMALLOC_PRIVATE_TUNING JEMALLOC_DEEP_TUNING ",tcache_max:8388608,oversize_threshold:0"

#endif
