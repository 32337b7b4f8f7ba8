/*
 * Tuned jemalloc on UCX-registered memory, through its two fast paths: malloc and the sized free.
 *
 * Each thread has its own arena, as it would in plain jemalloc. Under a server's cap they share
 * one, because an arena never gives memory to another.
 */
#include "contender.h"

#ifdef BENCH_NO_PRIVATE_JEMALLOC

static const contender_t jemalloc_ucx = {
    .name = "jemalloc-ucx",
    .summary = "jemalloc on UCX-registered memory; not in this build",
    .kind = CONTENDER_REGISTERED,
    .runs_servers = true,
    .sizes_cache = true,
    .absent = BENCH_NO_PRIVATE_JEMALLOC,
};

#else

#include "harness/keymap.h"
#include "jemalloc_cache.h"
#include "jemalloc_hooks.h"

#include <stdio.h>

/* By thread index; a thread takes over the arena of the last one with its index. */
static unsigned arenas[MAX_THREADS];
static bool share_one_arena;

static jemalloc_cache_t cache_for(const source_settings_t *memory)
{
    return jemalloc_cache_within(memory->cache_bytes, memory->least_size, memory->most_size);
}

/* jemalloc reads its settings before main(), and those of MALLOC_CONF last. */
static const char *value_for_cache(const source_settings_t *memory)
{
    static char value[160];
    const jemalloc_cache_t cache = cache_for(memory);
    snprintf(value, sizeof value,
             "tcache_max:%zu,tcache_nslots_large:%u,tcache_nslots_small_min:%u,"
             "tcache_nslots_small_max:%u",
             cache.largest, cache.large_slots, cache.small_slots, cache.small_slots);
    return value;
}

static void open_jemalloc(const source_settings_t *memory)
{
    jemalloc_hooks_open(source_open(memory), memory);
    if (memory->cache_bytes != 0) {
        const jemalloc_cache_t cache = cache_for(memory);
        jemalloc_require_cache(cache.largest, cache.large_slots);
    }
    share_one_arena = memory->unbacked && memory->max_bytes != 0;
    arenas[0] = jemalloc_arena_create();
}

static void *attach(unsigned index)
{
    unsigned *arena = &arenas[share_one_arena ? 0 : index];
    if (*arena == 0) {
        *arena = jemalloc_arena_create();
    }
    jemalloc_arena_join(*arena);
    return NULL;
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    return private_malloc(size);
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local;
    private_sdallocx(block, size, 0);
}

static void *alloc_aligned(void *local, size_t size, size_t alignment)
{
    (void)local;
    return private_aligned_alloc(alignment, size);
}

static void free_aligned(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    private_free(block);
}

static contender_usage_t usage(void)
{
    contender_usage_t total = {
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
    };
    for (unsigned i = 0; i < MAX_THREADS; i++) {
        if (arenas[i] != 0) {
            total.metadata_bytes += jemalloc_arena_metadata_bytes(arenas[i]);
        }
    }
    return total;
}

static const contender_t jemalloc_ucx = {
    .name = "jemalloc-ucx",
    .summary = "jemalloc-deep, caching up to 8 MiB, on its own fast path over UCX-registered "
               "memory; an arena per thread, or one under a server's cap",
    .kind = CONTENDER_REGISTERED,
    .runs_servers = true,
    .variable = "MALLOC_CONF",
    .sizes_cache = true,
    .value_for_cache = value_for_cache,
    .open = open_jemalloc,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
    .alloc_aligned = alloc_aligned,
    .free_aligned = free_aligned,
    .region_of = keymap_region_of,
    .usage = usage,
};

#endif

CONTENDER(jemalloc_ucx)
