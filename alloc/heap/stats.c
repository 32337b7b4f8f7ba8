#include "alloc/heap/stats.h"

#include "alloc/base/error.h"
#include "alloc/base/sized.h"

/* Adds every block that is out of its slab as live; the cached ones come off later. */
static void add_pool(const struct map *map, const struct pool *pool, rmh_stats_t *stats)
{
    struct slab slab;
    for (size_t page = 0; slab_next(map, pool, &page, &slab);) {
        size_t blocks = count_bits(low_bits(slab.blocks) & ~slab_free_bits(map, slab));
        stats->live_blocks += blocks;
        stats->live_bytes += blocks * slab_block_size(slab);
    }
    stats->pools++;
    stats->metadata_bytes += pool->metadata_bytes + map_metadata_bytes(pool->region.length);
}

rmh_stats_t stats_collect(const rmh_heap_t *heap)
{
    struct cached cached = cache_set_total(&heap->caches);
    rmh_stats_t stats = {
        .struct_size = sizeof stats,
        .registered_bytes = atom_load(&heap->growth.registered_bytes, RELAXED),
        .cached_bytes = cached.bytes,
        .metadata_bytes = offsetof(rmh_heap_t, store.map) + cached.metadata_bytes +
                          atom_load(&heap->store.pools.retired_bytes, RELAXED),
        .registrations = atom_load(&heap->growth.registrations, RELAXED),
    };
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        add_pool(&heap->store.map, pool, &stats);
    }
    sync_read_end();
    stats.live_blocks -= min_size(stats.live_blocks, cached.blocks);
    stats.live_bytes -= min_size(stats.live_bytes, cached.bytes);
    return stats;
}

rmh_status_t rmh_heap_stats(const rmh_heap_t *heap, rmh_stats_t *stats)
{
    if (!heap || !stats) {
        return fail_null("rmh_heap_stats", heap ? "stats" : "heap");
    }
    rmh_stats_t ours = stats_collect(heap);
    return sized_write("rmh_stats_t", &ours, sizeof ours, stats);
}

const char *rmh_heap_counter(const rmh_heap_t *heap, size_t index, uint64_t *count)
{
    static const char *const NAMES[EVENT_COUNT] = {
        [EVENT_REFILL] = "refill",
        [EVENT_SPILL] = "spill",
        [EVENT_UNCACHED_ALLOC] = "uncached_alloc",
        [EVENT_UNCACHED_FREE] = "uncached_free",
        [EVENT_BIN_SHRUNK] = "bin_shrunk",
        [EVENT_CACHE_DRAINED] = "cache_drained",
        [EVENT_CACHE_BUSY] = "cache_busy",
        [EVENT_CACHE_BYPASSED] = "cache_bypassed",
        [EVENT_SLAB_CREATED] = "slab_created",
        [EVENT_SLAB_SHRUNK] = "slab_shrunk",
        [EVENT_SLAB_REUSED] = "slab_reused",
        [EVENT_SLAB_RETIRED] = "slab_retired",
        [EVENT_STALE_HINT] = "stale_hint",
        [EVENT_WRONG_CLASS] = "wrong_class",
        [EVENT_LARGER_CLASS] = "larger_class",
        [EVENT_CLAIM_LOST] = "claim_lost",
        [EVENT_POOL_ADDED] = "pool_added",
        [EVENT_POOL_HALVED] = "pool_halved",
        [EVENT_POOL_RETIRED] = "pool_retired",
        [EVENT_POOL_RECYCLED] = "pool_recycled",
        [EVENT_SECOND_TICKET] = "second_ticket",
        [EVENT_GROWTH_WAIT] = "growth_wait",
        [EVENT_TRANSIT_WAIT] = "transit_wait",
    };
    if (!heap || !count) {
        (void)fail_null("rmh_heap_counter", heap ? "count" : "heap");
        return NULL;
    }
    if (index >= EVENT_COUNT) {
        return NULL;
    }
    *count = cache_set_events(&heap->caches, (enum event)index);
    return NAMES[index];
}
