/*
 * A private copy of jemalloc, on registered memory through extent hooks.
 *
 * The build renames its symbols, so nothing else calls it. A thread that has joined an arena thus
 * has only registered blocks in its own cache, which is the one that jemalloc's fast paths use.
 * Every extent lies in one registration, and is never given back.
 */
#ifndef BENCH_JEMALLOC_HOOKS_H
#define BENCH_JEMALLOC_HOOKS_H

#include "harness/source.h"
#include "jemalloc_abi.h"

/*
 * Call once, first. Without `cache_bytes`, fails unless the usual tuning is in force. A backed
 * source feeds the key map.
 */
void jemalloc_hooks_open(const rmh_provider_t *provider, const source_settings_t *memory);

/* Fails unless these are jemalloc's tcache_max and tcache_nslots_large. */
void jemalloc_require_cache(size_t largest, unsigned slots);

/* Never 0. */
unsigned jemalloc_arena_create(void);

/* For the calling thread, before its first block. */
void jemalloc_arena_join(unsigned arena);

size_t jemalloc_arena_metadata_bytes(unsigned arena);

#endif
