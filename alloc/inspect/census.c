#include "alloc/inspect/census.h"

#include "alloc/base/error.h"
#include "alloc/base/sized.h"
#include "alloc/heap/stats.h"
#include "alloc/heap/walk.h"
#include "atomics/sync.h"

/* Adds a range of a pool to the cells that it covers. */
static void spread(const struct pool *pool, uintptr_t address, size_t bytes, size_t *cells)
{
    size_t cell_bytes = pool->region.length / CENSUS_CELLS;
    size_t offset = address - pool_address(pool, 0);
    size_t end = min_size(offset + bytes, pool->region.length);
    while (offset < end) {
        size_t cell = offset / cell_bytes;
        size_t stop = min_size(end, (cell + 1) * cell_bytes);
        cells[cell] += stop - offset;
        offset = stop;
    }
}

static rmh_pool_kind_t public_kind(enum pool_kind kind)
{
    if (kind == POOL_ORDINARY) {
        return RMH_POOL_ORDINARY;
    }
    return kind == POOL_HEADROOM ? RMH_POOL_HEADROOM : RMH_POOL_ADOPTED;
}

static void count_pool(const struct map *map, const struct pool *pool, struct pool_census *census)
{
    struct free_space space = stats_free_space(pool);
    *census = (struct pool_census){.stats = {
                                       .struct_size = sizeof census->stats,
                                       .id = pool->region.id,
                                       .base = pool->region.base,
                                       .length = pool->region.length,
                                       .placement = pool->region.placement,
                                       .memory_type = pool->region.memory_type,
                                       .kind = public_kind(pool->kind),
                                       .free_bytes = space.bytes,
                                       .largest_free_bytes = space.longest_run_bytes,
                                   }};
    struct slab slab;
    for (size_t page = 0; slab_next(map, pool, &page, &slab);) {
        spread(pool, slab.base, slab.pages * PAGE_BYTES, census->slab_bytes);
        for (size_t index = 0; index < slab.blocks; index++) {
            if (map_leaf_of_live(map, slab_block(slab, index))) {
                census->stats.live_blocks++;
                census->stats.live_bytes += slab_block_size(slab);
                spread(pool, slab_block(slab, index), slab_block_size(slab), census->live_bytes);
            }
        }
    }
}

bool census_pool(const rmh_heap_t *heap, uint64_t after_id, struct pool_census *census)
{
    sync_read_begin();
    const struct pool *pool = walk_next_pool(&heap->store, after_id);
    if (pool) {
        count_pool(&heap->store.map, pool, census);
    }
    sync_read_end();
    return pool != NULL;
}

/* A block that is neither free in its slab nor live is in a cache. */
static void count_slab(const struct map *map, struct slab slab, rmh_class_stats_t *stats)
{
    uint64_t free_bits = slab_free_bits(map, slab);
    stats->slabs++;
    stats->slab_bytes += slab.pages * PAGE_BYTES;
    for (size_t index = 0; index < slab.blocks; index++) {
        if (free_bits & bit(index)) {
            stats->free_blocks++;
        } else if (map_leaf_of_live(map, slab_block(slab, index))) {
            stats->live_blocks++;
            stats->live_bytes += slab_block_size(slab);
        } else {
            stats->cached_blocks++;
        }
    }
}

void census_classes(const rmh_heap_t *heap, rmh_class_stats_t classes[CLASS_END])
{
    for (unsigned size_class = 0; size_class < CLASS_END; size_class++) {
        classes[size_class] = (rmh_class_stats_t){
            .struct_size = sizeof *classes,
            .block_size = size_class == CLASS_NONE ? 0 : class_size(size_class),
        };
    }
    const struct map *map = &heap->store.map;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        struct slab slab;
        for (size_t page = 0; slab_next(map, pool, &page, &slab);) {
            count_slab(map, slab, &classes[slab.size_class]);
        }
    }
    sync_read_end();
}

rmh_status_t rmh_heap_pool_stats(const rmh_heap_t *heap, uint64_t after_id, rmh_pool_stats_t *stats)
{
    if (!heap || !stats) {
        return fail_null("rmh_heap_pool_stats", heap ? "stats" : "heap");
    }
    struct pool_census census;
    if (!census_pool(heap, after_id, &census)) {
        return fail(RMH_ERR_NOT_FOUND, "the heap has no pool with an id above {count}", after_id);
    }
    return sized_write("rmh_pool_stats_t", &census.stats, sizeof census.stats, stats);
}

rmh_status_t rmh_heap_class_stats(const rmh_heap_t *heap, size_t size, rmh_class_stats_t *stats)
{
    if (!heap || !stats) {
        return fail_null("rmh_heap_class_stats", heap ? "stats" : "heap");
    }
    rmh_class_stats_t classes[CLASS_END];
    census_classes(heap, classes);
    unsigned size_class = size > CLASS_BYTES_MAX ? CLASS_NONE : class_of_size(max_size(size, 1));
    return sized_write("rmh_class_stats_t", &classes[size_class], sizeof *classes, stats);
}
