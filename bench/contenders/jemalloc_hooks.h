/*
 * jemalloc arenas on registered memory, through extent hooks.
 *
 * Every extent lies in one region of the key map, and is never given back.
 */
#ifndef BENCH_JEMALLOC_HOOKS_H
#define BENCH_JEMALLOC_HOOKS_H

#include "harness/source.h"

typedef struct jemalloc_arena {
    unsigned arena;
    unsigned flags; /* for mallocx: the arena, and a cache that one thread at a time may use */
} jemalloc_arena_t;

/* Call once, first. */
void jemalloc_hooks_open(const rmh_provider_t *provider, const source_settings_t *memory);

jemalloc_arena_t jemalloc_arena_create(void);

#endif
