#include "alloc/inspect/inspect.h"

#include "alloc/base/error.h"
#include "alloc/base/sized.h"
#include "alloc/base/vm.h"
#include "alloc/blocks/track.h"
#include "alloc/store/survey.h"

#include <string.h>

_Static_assert(sizeof((rmh_stats_t){0}.failures) == STATUS_COUNT * sizeof(uint64_t),
               "rmh_stats_t has a count for every status");

/* Adds every block that is out of the store as live; the cached ones come off later. */
static void add_pool(const struct store *store, const struct pool *pool, rmh_stats_t *stats)
{
    expects(sync_is_reading());
    size_t live_bytes = 0;
    size_t largest_fit = 0;
    for (struct piece piece = {0}; store_next_piece(store, pool, &piece);) {
        struct span span = piece.span;
        if (!span.blocks) {
            largest_fit = max_size(largest_fit, run_length(piece.run) * PAGE_BYTES);
            continue;
        }
        size_t blocks = count_bits(low_bits(span.blocks) & ~slab_free_bits(&store->map, span));
        stats->live_blocks += blocks;
        live_bytes += blocks * span_block_size(span);
        if (blocks < span.blocks) {
            largest_fit = max_size(largest_fit, span_block_size(span));
        }
    }
    stats->live_bytes += live_bytes;
    if (pool->kind == POOL_HEADROOM) {
        stats->headroom_live_bytes += live_bytes;
    } else if (!pool_is_draining(pool)) {
        stats->largest_fit_bytes = max_size(stats->largest_fit_bytes, largest_fit);
    }
    stats->pools++;
}

static void add_pools(const rmh_heap_t *heap, rmh_stats_t *stats)
{
    const struct store *store = &heap->store;
    bool wants_device = heap->settings.memory_type || heap->settings.placement & RMH_PLACE_NIC;
    bool first = true;
    sync_read_begin();
    FOR_EACH_POOL (pool, &store->pools) {
        add_pool(store, pool, stats);
        if (pool->kind == POOL_ORDINARY || pool->kind == POOL_HEADROOM) {
            uint64_t so_far = first ? UINT64_MAX : stats->placement_obtained;
            stats->placement_obtained = so_far & pool->region.placement;
            first = false;
            if (wants_device && pool->region.memory_type == 0) {
                stats->fallback_bytes += pool->region.length;
            }
        }
    }
    sync_read_end();
}

/* Settings hold "no cap" as the library's own limit, rounded down to whole pool units. */
static size_t cap_or_none(const struct settings *settings, size_t cap, size_t limit)
{
    return cap + settings->pool_unit > limit ? 0 : cap;
}

static void add_settings(const struct settings *settings, rmh_stats_t *stats)
{
    stats->max_bytes = cap_or_none(settings, settings_max_bytes(settings), ADDRESS_LIMIT);
    stats->max_pool_bytes = cap_or_none(settings, settings_max_pool_bytes(settings), BLOCK_MAX);
    stats->max_pools = settings->max_pools == SIZE_MAX ? 0 : settings->max_pools;
    stats->cache_bytes = settings_cache_bytes(settings);
    stats->spare_bytes = settings_spare_bytes(settings);
    stats->headroom_bytes = settings->headroom_bytes;
    stats->idle_ms = settings->idle_ms;
    stats->flags = settings->flags;
    stats->placement = settings->placement;
    memcpy(stats->exact_sizes, settings->exact_sizes, sizeof stats->exact_sizes);
}

rmh_stats_t stats_of_blocks(const rmh_heap_t *heap)
{
    struct cached cached = cache_set_total(&heap->caches);
    rmh_stats_t stats = {
        .struct_size = sizeof stats,
        .registered_bytes = atom_load(&heap->pools.registered_bytes, RELAXED),
        .cached_bytes = cached.bytes,
    };
    add_pools(heap, &stats);
    stats.live_blocks -= min_size(stats.live_blocks, cached.blocks);
    stats.live_bytes -= min_size(stats.live_bytes, cached.block_bytes);
    return stats;
}

rmh_stats_t stats_collect(const rmh_heap_t *heap)
{
    rmh_stats_t stats = stats_of_blocks(heap);
    size_t pools = stats.pools + atom_load(&heap->store.pools.retired_count, RELAXED);
    stats.metadata_bytes =
        vm_resident(heap, sizeof *heap) +
        pools * (sizeof(struct pool) + heap->settings.registration_count * sizeof(rmh_keys_t)) +
        store_resident_bytes(&heap->store) + cache_set_resident_bytes(&heap->caches);
    add_settings(&heap->settings, &stats);
    stats.registrations = atom_load(&heap->pools.last_pool_id, RELAXED);
    stats.registering_ns = atom_load(&heap->pools.registration_ns, RELAXED);
    stats.peak_registered_bytes =
        max_size(atom_load(&heap->pools.peak_registered_bytes, RELAXED), stats.registered_bytes);
    for (size_t status = 0; status < STATUS_COUNT; status++) {
        stats.failures[status] = cache_set_failures(&heap->caches, status);
    }
    struct tracked tracked = track_totals(heap->tracker);
    stats.requested_bytes = tracked.requested_bytes;
    stats.peak_requested_bytes = tracked.peak_requested_bytes;
    stats.peak_live_bytes = tracked.peak_live_bytes;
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

size_t rmh_used_bytes(const rmh_heap_t *heap)
{
    if (!heap) {
        (void)fail_null("rmh_used_bytes", "heap");
        return 0;
    }
    /* The survey may bring the index of holes up to date, which changes no hole. */
    size_t unused = survey_unused_bytes((struct store *)&heap->store);
    size_t registered = atom_load(&heap->pools.registered_bytes, RELAXED);
    return registered - min_size(registered, unused);
}

const char *rmh_heap_counter(const rmh_heap_t *heap, size_t index, uint64_t *count)
{
    static const char *const NAMES[COUNTERS] = {
        [COUNT_REFILL] = "refill",
        [COUNT_SPILL] = "spill",
        [COUNT_BATCH_HANDED] = "batch_handed",
        [COUNT_UNCACHED_ALLOC] = "uncached_alloc",
        [COUNT_UNCACHED_FREE] = "uncached_free",
        [COUNT_BIN_SHRUNK] = "bin_shrunk",
        [COUNT_CACHE_DRAINED] = "cache_drained",
        [COUNT_CACHE_BUSY] = "cache_busy",
        [COUNT_CACHE_BYPASSED] = "cache_bypassed",
        [COUNT_SLAB_CREATED] = "slab_created",
        [COUNT_SLAB_SHRUNK] = "slab_shrunk",
        [COUNT_SLAB_REUSED] = "slab_reused",
        [COUNT_SLAB_RETIRED] = "slab_retired",
        [COUNT_STALE_HINT] = "stale_hint",
        [COUNT_WRONG_CLASS] = "wrong_class",
        [COUNT_LARGER_CLASS] = "larger_class",
        [COUNT_CLAIM_LOST] = "claim_lost",
        [COUNT_LATE_JOIN] = "late_join",
        [COUNT_NEW_HOME] = "new_home",
        [COUNT_TAKE_AROUND] = "take_around",
        [COUNT_GIVE_AROUND] = "give_around",
        [COUNT_HOLE_PROBE] = "hole_probe",
        [COUNT_POOL_ADDED] = "pool_added",
        [COUNT_POOL_HALVED] = "pool_halved",
        [COUNT_POOL_RETIRED] = "pool_retired",
        [COUNT_POOL_RECYCLED] = "pool_recycled",
        [COUNT_SECOND_PERMIT] = "second_permit",
        [COUNT_GROWTH_WAIT] = "growth_wait",
        [COUNT_IN_FLIGHT_WAIT] = "in_flight_wait",
    };
    if (!heap || !count) {
        (void)fail_null("rmh_heap_counter", heap ? "count" : "heap");
        return NULL;
    }
    if (index >= COUNTERS) {
        return NULL;
    }
    *count = cache_set_count(&heap->caches, (enum counter)index);
    return NAMES[index];
}

/* Adds a range of a pool to the cells that it covers. */
static void spread(const struct pool *pool, uintptr_t address, size_t bytes, size_t *cells)
{
    expects(pool->region.length % CENSUS_CELLS == 0);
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

static void count_pool(const struct store *store, const struct pool *pool,
                       struct pool_census *census)
{
    expects(sync_is_reading());
    static const rmh_pool_kind_t KINDS[] = {[POOL_ORDINARY] = RMH_POOL_ORDINARY,
                                            [POOL_HEADROOM] = RMH_POOL_HEADROOM,
                                            [POOL_ADOPTED] = RMH_POOL_ADOPTED,
                                            [POOL_ADOPTED_AS_IS] = RMH_POOL_ADOPTED};
    *census = (struct pool_census){.stats = {
                                       .struct_size = sizeof census->stats,
                                       .id = pool->region.id,
                                       .base = pool->region.base,
                                       .length = pool->region.length,
                                       .placement = pool->region.placement,
                                       .memory_type = pool->region.memory_type,
                                       .kind = KINDS[pool->kind],
                                       .is_draining = pool_is_draining(pool),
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
    expects(span.blocks != 0);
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
