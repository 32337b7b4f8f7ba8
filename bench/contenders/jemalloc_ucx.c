/*
 * Tuned jemalloc on UCX-registered memory, through extent hooks.
 *
 * Each thread has its own arena, as it would in plain jemalloc, and an explicit
 * cache, because the default one also holds blocks that are not registered.
 */
#include "contender.h"
#include "harness/fail.h"
#include "harness/keymap.h"
#include "jemalloc.h"

#include <pthread.h>
#include <stdio.h>

/* jemalloc's ABI, restated so that building needs no jemalloc. A NULL hook declines. */
typedef struct extent_hooks extent_hooks_t;
struct extent_hooks {
    void *(*alloc)(extent_hooks_t *, void *, size_t, size_t, bool *, bool *, unsigned);
    void (*dalloc)(void);
    void (*destroy)(void);
    void (*commit)(void);
    void (*decommit)(void);
    void (*purge_lazy)(void);
    void (*purge_forced)(void);
    bool (*split)(extent_hooks_t *, void *, size_t, size_t, size_t, bool, unsigned);
    bool (*merge)(extent_hooks_t *, void *, size_t, void *, size_t, bool, unsigned);
};

typedef struct arena_config {
    extent_hooks_t *hooks;
    bool metadata_use_hooks;
} arena_config_t;

#define MALLOCX_ARENA(arena) (((arena) + 1) << 20)
#define MALLOCX_TCACHE(cache) (((cache) + 2) << 8)

static jemalloc_calls_t calls;
static const rmh_provider_t *source;

/* By thread index; a thread takes over the arena and cache of the last one with its index. */
static struct {
    unsigned arena;
    unsigned flags;
} threads[MAX_THREADS];

/* Where the workload dictates the size of registrations, extents are cut from the latest one. */
static struct {
    pthread_mutex_t lock;
    size_t bytes; /* 0 for a registration per extent */
    char *next;
    size_t left;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static char *register_bytes(size_t length)
{
    rmh_region_t region = {0};
    if (source->acquire(source->context, length, &region) != RMH_OK) {
        return NULL;
    }
    keymap_add(&region);
    return region.base;
}

static bool renew_pool(void)
{
    char *base = register_bytes(pool.bytes);
    if (base != NULL) {
        pool.next = base;
        pool.left = pool.bytes;
    }
    return base != NULL;
}

/* jemalloc asks for more than it needs, and for the exact size if that is refused. */
static char *cut_from_pool(size_t length)
{
    char *start = NULL;
    pthread_mutex_lock(&pool.lock);
    if (length <= pool.left || (length <= pool.bytes && renew_pool())) {
        start = pool.next;
        pool.next += length;
        pool.left -= length;
    }
    pthread_mutex_unlock(&pool.lock);
    return start;
}

static void *alloc_extent(extent_hooks_t *hooks, void *at, size_t size, size_t alignment,
                          bool *zeroed, bool *committed, unsigned arena)
{
    (void)hooks;
    (void)arena;
    if (at != NULL) {
        return NULL;
    }
    size_t length = size + (alignment > source->granularity ? alignment - source->granularity : 0);
    char *start = pool.bytes != 0 ? cut_from_pool(length) : register_bytes(length);
    if (start == NULL) {
        return NULL;
    }
    *zeroed = true;
    *committed = true;
    return start + (-(uintptr_t)start & (alignment - 1));
}

/* This hook and the next return true to refuse. */
static bool split_extent(extent_hooks_t *hooks, void *extent, size_t size, size_t low_size,
                         size_t high_size, bool committed, unsigned arena)
{
    (void)hooks, (void)extent, (void)size, (void)low_size, (void)high_size;
    (void)committed, (void)arena;
    return false;
}

/* A block has one key, so it may not span two registrations. */
static bool merge_extents(extent_hooks_t *hooks, void *low, size_t low_size, void *high,
                          size_t high_size, bool committed, unsigned arena)
{
    (void)hooks, (void)low_size, (void)high_size, (void)committed, (void)arena;
    return keymap_find(low) != keymap_find(high);
}

static void open_jemalloc(const source_settings_t *memory)
{
    calls = jemalloc_load(true);
    source = source_open(memory);
    pool.bytes = memory->fixed_bytes != 0 ? memory->fixed_bytes : memory->pool_bytes;
    if (memory->fixed_bytes != 0 && !renew_pool()) {
        fail("cannot register a fixed heap of %zu bytes", pool.bytes);
    }
}

/* `local` is the flags themselves, which saves the timed calls a load. */
static void *attach(unsigned index)
{
    static extent_hooks_t hooks = {
        .alloc = alloc_extent, .split = split_extent, .merge = merge_extents};
    if (threads[index].flags == 0) {
        arena_config_t config = {.hooks = &hooks, .metadata_use_hooks = false};
        unsigned arena = 0;
        unsigned cache = 0;
        jemalloc_control("experimental.arenas_create_ext", &arena, sizeof arena, &config,
                         sizeof config);
        jemalloc_control("tcache.create", &cache, sizeof cache, NULL, 0);
        threads[index].arena = arena;
        threads[index].flags = MALLOCX_ARENA(arena) | MALLOCX_TCACHE(cache);
    }
    return (void *)(uintptr_t)threads[index].flags;
}

static void *alloc_block(void *flags, size_t size)
{
    return calls.mallocx(size, (int)(uintptr_t)flags);
}

static void free_block(void *flags, void *block, size_t size)
{
    calls.sdallocx(block, size, (int)(uintptr_t)flags);
}

static const rmh_region_t *region_of(void *flags, const void *address)
{
    (void)flags;
    return keymap_find(address);
}

static size_t arena_metadata(unsigned arena)
{
    char name[64];
    size_t bytes = 0;
    snprintf(name, sizeof name, "stats.arenas.%u.base", arena);
    jemalloc_control(name, &bytes, sizeof bytes, NULL, 0);
    return bytes;
}

static contender_usage_t usage(void)
{
    contender_usage_t total = {
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
    };
    uint64_t epoch = 1; /* writing it refreshes the statistics */
    jemalloc_control("epoch", NULL, 0, &epoch, sizeof epoch);
    for (unsigned i = 0; i < MAX_THREADS; i++) {
        if (threads[i].flags != 0) {
            total.metadata_bytes += arena_metadata(threads[i].arena);
        }
    }
    return total;
}

static const contender_t jemalloc_ucx = {
    .name = "jemalloc-ucx",
    .summary = "jemalloc-deep on UCX-registered memory, with an arena and cache per thread",
    .kind = CONTENDER_REGISTERED,
    .library = JEMALLOC_LIBRARY,
    .variable = "MALLOC_CONF",
    .value = JEMALLOC_DEEP_TUNING,
    .open = open_jemalloc,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(jemalloc_ucx)
