/*
 * jemalloc, set to give registered memory back.
 *
 * A registration can only be released whole. So each extent is one registration, which is never
 * split or merged, and is released as soon as it leaves the thread's cache. jemalloc has no cap, so
 * the hook refuses an extent that would exceed it, and the caller flushes that cache and tries
 * again.
 */
#include "contenders/jemalloc_abi.h"
#include "harness/source.h"
#include "peak.h"

const char *private_malloc_conf =
    "retain:false,lg_extent_max_active_fit:0,dirty_decay_ms:0,muzzy_decay_ms:0,"
    "tcache_max:262144,tcache_nslots_large:64,tcache_gc_incr_bytes:1073741824";

static const rmh_provider_t *provider;
static size_t max_bytes;

static void *alloc_extent(extent_hooks_t *hooks, void *at, size_t size, size_t alignment,
                          bool *zeroed, bool *committed, unsigned arena)
{
    (void)hooks, (void)arena;
    rmh_region_t region = {0};
    if (at != NULL || alignment > provider->granularity ||
        (max_bytes != 0 && source_registered_bytes() + size > max_bytes) ||
        provider->acquire(provider->context, size, &region) != RMH_OK) {
        return NULL;
    }
    *zeroed = true;
    *committed = true;
    return region.base;
}

/* The source is unbacked, so a region is no more than its range. */
static bool release_extent(extent_hooks_t *hooks, void *extent, size_t size, bool committed,
                           unsigned arena)
{
    (void)hooks, (void)committed, (void)arena;
    provider->release(provider->context, &(rmh_region_t){.base = extent, .length = size});
    return false;
}

static void open_arena(const rmh_provider_t *source)
{
    static extent_hooks_t hooks = {.alloc = alloc_extent, .dalloc = release_extent};
    provider = source;
    unsigned arena = jemalloc_arena_with(&hooks);
    jemalloc_control("thread.arena", NULL, 0, &arena, sizeof arena);
}

static void shrink(size_t cap)
{
    max_bytes = cap;
    jemalloc_control("thread.tcache.flush", NULL, 0, NULL, 0);
}

static void *alloc_block(size_t size)
{
    void *block = private_malloc(size);
    if (block == NULL) {
        shrink(max_bytes);
        block = private_malloc(size);
    }
    return block;
}

const shrinker_t shrinker_jemalloc = {"jemalloc-ucx", open_arena, alloc_block, private_free,
                                      shrink};
