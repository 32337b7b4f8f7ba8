#include "alloc/inspect/stats.h"

#include "alloc/base/error.h"
#include "alloc/base/sized.h"
#include "alloc/base/vm.h"
#include "alloc/blocks/track.h"

#include <string.h>

_Static_assert(sizeof((rmh_stats_t){0}.failures) == STATUS_COUNT * sizeof(uint64_t),
               "rmh_stats_t has a count for every status");

/* Adds every block that is out of the store as live; the cached ones come off later. */
static void add_pool(const struct store *store, const struct pool *pool, rmh_stats_t *stats)
{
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
    } else {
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
    stats->max_bytes = cap_or_none(settings, settings->max_bytes, ADDRESS_LIMIT);
    stats->max_pool_bytes = cap_or_none(settings, settings->max_pool_bytes, BLOCK_MAX);
    stats->max_pools = settings->max_pools == SIZE_MAX ? 0 : settings->max_pools;
    stats->cache_bytes = settings->cache_bytes;
    stats->spare_bytes = settings->spare_bytes;
    stats->headroom_bytes = settings->headroom_bytes;
    stats->idle_ms = settings->idle_ms;
    stats->flags = settings->flags;
    stats->placement = settings->placement;
    memcpy(stats->exact_sizes, settings->exact_sizes, sizeof stats->exact_sizes);
}

static void add_history(const rmh_heap_t *heap, rmh_stats_t *stats)
{
    stats->registrations = atom_load(&heap->pools.registrations, RELAXED);
    stats->registering_ns = atom_load(&heap->pools.registration_ns, RELAXED);
    stats->peak_registered_bytes =
        max_size(atom_load(&heap->pools.peak_registered_bytes, RELAXED), stats->registered_bytes);
    for (size_t status = 0; status < STATUS_COUNT; status++) {
        stats->failures[status] = cache_set_failures(&heap->caches, status);
    }
    if (heap->tracker) {
        struct tracked tracked = track_totals(heap->tracker);
        stats->requested_bytes = tracked.requested_bytes;
        stats->peak_requested_bytes = tracked.peak_requested_bytes;
        stats->peak_live_bytes = tracked.peak_live_bytes;
    }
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
    add_history(heap, &stats);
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
