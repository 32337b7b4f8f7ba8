#include "alloc/inspect/census.h"

#include "alloc/base/error.h"
#include "alloc/base/sized.h"
#include "atomics/sync.h"

/* Adds a range of a pool to the cells that it covers. */
static void spread(const struct pool *pool, uintptr_t address, size_t bytes, size_t *cells)
{
    size_t cell_bytes = pool->region.length / CENSUS_CELLS;
    size_t offset = address - (uintptr_t)pool->region.base;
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

static void count_pool(const struct store *store, const struct pool *pool,
                       struct pool_census *census)
{
    *census = (struct pool_census){.stats = {
                                       .struct_size = sizeof census->stats,
                                       .id = pool->region.id,
                                       .base = pool->region.base,
                                       .length = pool->region.length,
                                       .placement = pool->region.placement,
                                       .memory_type = pool->region.memory_type,
                                       .kind = public_kind(pool->kind),
                                   }};
    for (struct piece piece = {0}; store_next_piece(store, pool, &piece);) {
        struct span span = piece.span;
        size_t bytes = run_length(piece.run) * PAGE_BYTES;
        if (!span.blocks) {
            census->stats.free_bytes += bytes;
            census->stats.largest_free_bytes = max_size(census->stats.largest_free_bytes, bytes);
            continue;
        }
        spread(pool, span.base, bytes, census->slab_bytes);
        for (size_t index = 0; index < span.blocks; index++) {
            if (span_is_live(&store->map, span_block(span, index))) {
                census->stats.live_blocks++;
                census->stats.live_bytes += span_block_size(span);
                spread(pool, span_block(span, index), span_block_size(span), census->live_bytes);
            }
        }
    }
}

bool census_pool(const rmh_heap_t *heap, uint64_t after_id, struct pool_census *census)
{
    sync_read_begin();
    const struct pool *pool = pool_list_after(&heap->store.pools, after_id);
    if (pool) {
        count_pool(&heap->store, pool, census);
    }
    sync_read_end();
    return pool != NULL;
}

/* A block that is neither free in its slab nor live is in a cache. */
static void count_span(const struct map *map, struct span span, rmh_class_stats_t *stats)
{
    uint64_t free_bits = slab_free_bits(map, span);
    stats->slabs++;
    stats->slab_bytes += span.pages * PAGE_BYTES;
    for (size_t index = 0; index < span.blocks; index++) {
        if (free_bits & bit(index)) {
            stats->free_blocks++;
        } else if (span_is_live(map, span_block(span, index))) {
            stats->live_blocks++;
            stats->live_bytes += span_block_size(span);
        } else {
            stats->cached_blocks++;
        }
    }
}

/* A block that went around the caches has no class, but counts in the one whose size it has. */
static unsigned row_of(const rmh_heap_t *heap, struct span span)
{
    unsigned size_class = request_for(&heap->store, span_block_size(span), 0).size_class;
    return class_size(&heap->store.map.classes, size_class) == span_block_size(span) ? size_class
                                                                                     : CLASS_NONE;
}

void census_classes(const rmh_heap_t *heap, rmh_class_stats_t classes[CLASS_END])
{
    for (unsigned size_class = 0; size_class < CLASS_END; size_class++) {
        classes[size_class] = (rmh_class_stats_t){
            .struct_size = sizeof *classes,
            .block_size = class_size(&heap->store.map.classes, size_class),
        };
    }
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        for (struct piece piece = {0}; store_next_piece(&heap->store, pool, &piece);) {
            if (piece.span.blocks) {
                count_span(&heap->store.map, piece.span, &classes[row_of(heap, piece.span)]);
            }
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
    unsigned size_class = request_for(&heap->store, size, 0).size_class;
    return sized_write("rmh_class_stats_t", &classes[size_class], sizeof *classes, stats);
}
