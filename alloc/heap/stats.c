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
