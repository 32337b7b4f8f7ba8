/*
 * What most programs do: malloc, and a registration for each buffer through UCX's cache.
 *
 * Without a NIC, ucp_mem_map has nothing to cache. So this calls the cache itself, ucs_rcache, set
 * up as UCX sets it up for a NIC: its alignment, no limits, and dropping what is unmapped. A miss
 * merges with the regions that it overlaps, and calls ucp_mem_map on the result.
 *
 * In its favour: a hit is spared the handle that ucp_mem_map would allocate and the packing of a
 * key; malloc keeps its pages, so the cache stays valid; and only the bytes that regions cover
 * count, once, though the kernel charges each region's whole pages to RLIMIT_MEMLOCK.
 */
#include "contender.h"
#include "harness/fail.h"
#include "overlays.h"
#include "ucs_version.h"

#include <limits.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <ucm/api/ucm.h>
#include <ucs/memory/rcache.h>

enum {
#ifdef BENCH_UCS_RCACHE_ALIGNMENT
    REGION_ALIGNMENT = 64, /* a cache line, which is the default of UCX_RCACHE_ADDR_ALIGN */
#else
    REGION_ALIGNMENT = UCS_PGT_ADDR_ALIGN, /* what later versions of UCP ask for */
#endif
    EVENT_PRIORITY = 1000 /* UCX's default */
};

typedef struct entry {
    ucs_rcache_region_t cached;
    overlay_t overlay;
} entry_t;

/* The buffer follows. */
typedef struct header {
    _Alignas(16) entry_t *entry;
} header_t;

/* Another thread's miss may replace a region at any time, so the last one found is held. */
typedef struct finder {
    _Alignas(128) entry_t *found;
} finder_t;

static ucs_rcache_t *cache;
static finder_t finders[MAX_THREADS];
static _Atomic size_t entries;

static ucs_status_t on_miss(void *context, ucs_rcache_t *rcache, void *argument,
                            ucs_rcache_region_t *cached, uint16_t flags)
{
    (void)context, (void)rcache, (void)argument, (void)flags;
    if (!overlay_register(&((entry_t *)cached)->overlay, cached->super.start, cached->super.end)) {
        return UCS_ERR_NO_MEMORY;
    }
    atomic_fetch_add(&entries, 1);
    return UCS_OK;
}

static void on_drop(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *cached)
{
    (void)context, (void)rcache;
    overlay_release(&((entry_t *)cached)->overlay);
    atomic_fetch_sub(&entries, 1);
}

#ifdef BENCH_UCS_RCACHE_MERGE
static void on_merge(void *context, ucs_rcache_t *rcache, void *argument,
                     ucs_rcache_region_t *cached)
{
    (void)context, (void)rcache, (void)argument, (void)cached;
}
#endif

static void describe(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *cached, char *text,
                     size_t room)
{
    (void)context, (void)rcache, (void)cached;
    if (room != 0) {
        text[0] = '\0';
    }
}

static void open_cache(const source_settings_t *memory)
{
    static const ucs_rcache_ops_t ops = {
        .mem_reg = on_miss,
        .mem_dereg = on_drop,
#ifdef BENCH_UCS_RCACHE_MERGE
        .merge = on_merge,
#endif
        .dump_region = describe,
    };
    skip_unless_same_ucx();
    source_open(memory);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    const ucs_rcache_params_t params = {
        .region_struct_size = sizeof(entry_t),
#ifdef BENCH_UCS_RCACHE_ALIGNMENT
        .alignment = REGION_ALIGNMENT,
        .max_alignment = REGION_ALIGNMENT,
#endif
        .ucm_events = UCM_EVENT_VM_UNMAPPED,
        .ucm_event_priority = EVENT_PRIORITY,
        .ops = &ops,
#ifdef BENCH_UCS_RCACHE_LRU_LOCK
        .flags = UCS_RCACHE_FLAG_NEED_LRU_LOCK,
#endif
        .max_regions = ULONG_MAX,
        .max_size = SIZE_MAX,
        .max_unreleased = SIZE_MAX,
    };
    if (ucs_rcache_create(&params, "rmh-bench", NULL, &cache) != UCS_OK) {
        skip_sample("UCX cannot watch munmap here, which its cache needs");
    }
}

static void close_cache(void)
{
    ucs_rcache_destroy(cache);
}

static entry_t *hold(const void *address, size_t length)
{
    const int access = PROT_READ | PROT_WRITE;
    ucs_rcache_region_t *cached = NULL;
#ifdef BENCH_UCS_RCACHE_ALIGNMENT
    ucs_status_t status = ucs_rcache_get(cache, (void *)address, length, access, NULL, &cached);
#else
    ucs_status_t status =
        ucs_rcache_get(cache, (void *)address, length, REGION_ALIGNMENT, access, NULL, &cached);
#endif
    return status == UCS_OK ? (entry_t *)cached : NULL;
}

static void *attach(unsigned index)
{
    return &finders[index];
}

static void let_go(void *local)
{
    finder_t *finder = local;
    if (finder->found != NULL) {
        ucs_rcache_region_put(cache, &finder->found->cached);
        finder->found = NULL;
    }
}

static void *alloc_block(void *local, size_t size)
{
    let_go(local);
    size_t length = size != 0 ? size : 1;
    header_t *header = malloc(sizeof *header + length);
    if (header == NULL) {
        return NULL;
    }
    entry_t *entry = hold(header + 1, length);
    if (entry == NULL) {
        free(header);
        return NULL;
    }
    header->entry = entry;
    return header + 1;
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    header_t *header = (header_t *)block - 1;
    ucs_rcache_region_put(cache, &header->entry->cached);
    free(header);
}

static bool covers(const entry_t *entry, uintptr_t address)
{
    return entry != NULL && entry->cached.super.start <= address &&
           address < entry->cached.super.end;
}

/* The region lasts until this thread's next allocation or lookup. */
static const rmh_region_t *region_of(void *local, const void *address)
{
    finder_t *finder = local;
    if (!covers(finder->found, (uintptr_t)address)) {
        let_go(finder);
        finder->found = hold(address, 1);
    }
    return finder->found != NULL ? &finder->found->overlay.region : NULL;
}

static contender_usage_t usage(void)
{
    return (contender_usage_t){
        .registered_bytes = source_registered_bytes(),
        .metadata_bytes = atomic_load(&entries) * sizeof(entry_t),
        .registrations = source_registrations(),
    };
}

static const contender_t ucx_rcache = {
    .name = "ucx-rcache",
    .summary = "malloc, and UCX's registration cache for every buffer: ucs_rcache_get, with "
               "ucp_mem_map on a miss; regions are aligned as UCX aligns them",
    .kind = CONTENDER_REGISTERED,
#ifdef BENCH_SANITIZED
    .absent = "a sanitizer owns malloc in this build",
#endif
    .variable = "UCX_MEM_EVENTS",
    .value = "y",
    .open = open_cache,
    .close = close_cache,
    .attach = attach,
    .detach = let_go,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(ucx_rcache)
