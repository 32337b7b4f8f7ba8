#include "jemalloc_hooks.h"
#include "harness/fail.h"
#include "harness/keymap.h"
#include "jemalloc.h"

#include <pthread.h>
#include <stdio.h>

const char *private_malloc_conf = JEMALLOC_PRIVATE_TUNING;

static const rmh_provider_t *source;
static bool has_keys;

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
    if (has_keys) {
        keymap_add(&region);
    }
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

/* A block has one key, so it may not span two registrations. Those without keys never adjoin. */
static bool merge_extents(extent_hooks_t *hooks, void *low, size_t low_size, void *high,
                          size_t high_size, bool committed, unsigned arena)
{
    (void)hooks, (void)low_size, (void)high_size, (void)committed, (void)arena;
    return keymap_find(low) != keymap_find(high);
}

void jemalloc_require_cache(size_t largest, unsigned slots)
{
    size_t cache_max = 0;
    unsigned large_slots = 0;
    jemalloc_control("arenas.tcache_max", &cache_max, sizeof cache_max, NULL, 0);
    jemalloc_control("opt.tcache_nslots_large", &large_slots, sizeof large_slots, NULL, 0);
    if (cache_max != largest || large_slots != slots) {
        fail("jemalloc caches up to %zu bytes in %u slots, not %zu in %u; unset MALLOC_CONF",
             cache_max, large_slots, largest, slots);
    }
}

void jemalloc_hooks_open(const rmh_provider_t *provider, const source_settings_t *memory)
{
    if (memory->cache_bytes == 0) {
        jemalloc_require_cache(8388608, 64);
    }
    source = provider;
    has_keys = !memory->unbacked;
    /* A server's cap is one range, since extents merge only within a registration. */
    size_t fixed_bytes = memory->unbacked ? memory->max_bytes : memory->fixed_bytes;
    pool.bytes = fixed_bytes != 0 ? fixed_bytes : memory->pool_bytes;
    if (fixed_bytes != 0 && !renew_pool()) {
        fail("cannot register a fixed heap of %zu bytes", pool.bytes);
    }
}

unsigned jemalloc_arena_create(void)
{
    static extent_hooks_t hooks = {
        .alloc = alloc_extent, .split = split_extent, .merge = merge_extents};
    return jemalloc_arena_with(&hooks);
}

void jemalloc_arena_join(unsigned arena)
{
    jemalloc_control("thread.arena", NULL, 0, &arena, sizeof arena);
}

size_t jemalloc_arena_metadata_bytes(unsigned arena)
{
    uint64_t epoch = 1; /* writing it refreshes the statistics */
    jemalloc_control("epoch", NULL, 0, &epoch, sizeof epoch);
    char name[64];
    size_t bytes = 0;
    snprintf(name, sizeof name, "stats.arenas.%u.base", arena);
    jemalloc_control(name, &bytes, sizeof bytes, NULL, 0);
    return bytes;
}
