/* The audit: every page and every block of a quiet heap is in exactly one place. */
#include "alloc/base/error.h"
#include "alloc/core/heap.h"

#include <stdlib.h>

#define corrupt(...) fail(RMH_ERR_CORRUPT, "the heap is corrupt, or was not quiet: " __VA_ARGS__)

struct audit {
    const struct store *store;
    const struct map *map;
    uintptr_t *cached; /* the blocks in all caches, sorted */
    size_t cached_count;
    size_t cached_found; /* in slabs */
    size_t live_found;   /* likewise */
    size_t live_marks;   /* anywhere in a pool */
    size_t holes;
    size_t walked_to;   /* the page after the last piece */
    size_t loose_pages; /* in no span and no hole */
};

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t left = *(const uintptr_t *)a;
    uintptr_t right = *(const uintptr_t *)b;
    return (left > right) - (left < right);
}

static rmh_status_t collect_cache(struct audit *audit, const struct cache *cache, size_t room)
{
    size_t capacity_bytes = 0;
    size_t earlier = audit->cached_count;
    for (unsigned size_class = 1; size_class < CLASS_END; size_class++) {
        void *const *top = atom_load(&cache->tops[size_class], ACQUIRE);
        void *const *ceiling = cache->ceilings[size_class];
        capacity_bytes += (size_t)(ceiling - cache->floors[size_class]) *
                          class_size(&audit->map->classes, size_class);
        for (void *const *entry = top - cache_count(cache, size_class); entry < top; entry++) {
            uintptr_t address = (uintptr_t)*entry;
            if (top > ceiling || audit->cached_count == room || !map_pool(audit->map, address) ||
                span_of_block(audit->map, address).size_class != size_class) {
                return corrupt("{hex} does not belong in a cache's bin for {size}", address,
                               class_size(&audit->map->classes, size_class));
            }
            audit->cached[audit->cached_count++] = address;
        }
        const void *next = cache->nexts[size_class];
        if (cache_has_key(cache, cache->open_key) && next && next != top[-1]) {
            return corrupt("a cache would hand out {hex}, which is not the block on top of its bin",
                           next);
        }
    }
    if (cache_has_key(cache, KEY_QUIET) &&
        (audit->cached_count != earlier || stream_bytes(&cache->stream) != 0)) {
        return corrupt("a cache that counts as empty holds blocks");
    }
    if (capacity_bytes != cache->granted_bytes || capacity_bytes > cache->budget) {
        return corrupt("a cache has room for {size} on a budget of {size}", capacity_bytes,
                       cache->budget);
    }
    return RMH_OK;
}

static rmh_status_t collect_caches(struct audit *audit, const struct cache_set *set)
{
    size_t room = cache_set_total(set).blocks;
    audit->cached = calloc(room + 1, sizeof *audit->cached);
    if (!audit->cached) {
        return fail(RMH_ERR_NO_MEMORY, "cannot list the {count} cached blocks: free memory", room);
    }
    FOR_EACH_CACHE (cache, set) {
        rmh_status_t status = collect_cache(audit, cache, room);
        if (status != RMH_OK) {
            return status;
        }
    }
    for (unsigned size_class = 1; size_class < EXCHANGE_CLASS_END; size_class++) {
        for (size_t i = 0; i < EXCHANGE_TRAYS; i++) {
            const struct tray *tray = &set->exchange.trays[size_class][i];
            for (size_t j = 0; j < tray_count(tray) && audit->cached_count < room; j++) {
                audit->cached[audit->cached_count++] = (uintptr_t)tray->entries[j];
            }
        }
    }
    qsort(audit->cached, audit->cached_count, sizeof *audit->cached, compare_addresses);
    return RMH_OK;
}

static rmh_status_t check_block(struct audit *audit, const struct pool *pool, struct span span,
                                size_t index, bool in_slab)
{
    uintptr_t address = span_block(span, index);
    uint8_t state = span_state_now(audit->map, address);
    bool live = state != BLOCK_FREE;
    bool cached =
        bsearch(&address, audit->cached, audit->cached_count, sizeof address, compare_addresses);
    audit->cached_found += cached;
    audit->live_found += live;
    if (live + cached + in_slab != 1) {
        return corrupt("the block at {hex} should be in one place, but is {text}live, {text}cached "
                       "and {text}free in its slab",
                       address, live ? "" : "not ", cached ? "" : "not ", in_slab ? "" : "not ");
    }
    if (span_of_block(audit->map, address).base != span.base ||
        span_around(audit->map, address + span_block_size(span) - 1).base != span.base ||
        (span.size_class != CLASS_NONE &&
         leaf_class(map_leaf(audit->map, address), address) != span.size_class)) {
        return corrupt("the address map puts the block at {hex} in the wrong slab", address);
    }
    if (live && !state_has(state, BLOCK_SHARED) && !state_has(state, BLOCK_TAGGED) &&
        state != pool_live_state(pool, span.size_class)) {
        return corrupt("the live block at {hex} is marked with the wrong class", address);
    }
    return RMH_OK;
}

static rmh_status_t check_span(struct audit *audit, const struct pool *pool, struct span span)
{
    uint64_t free_bits = slab_free_bits(audit->map, span);
    uint64_t all = low_bits(span.blocks);
    if (free_bits & ~all || free_bits == all) {
        return corrupt("the slab at {hex} has {count} blocks and the free bits {hex}", span.base,
                       span.blocks, free_bits);
    }
    if (free_bits && !slab_is_reached(&store_arena(audit->store, pool->kind)->slabs, span)) {
        return corrupt("no hint leads to the free blocks of the slab at {hex}", span.base);
    }
    rmh_status_t status = RMH_OK;
    for (size_t index = 0; index < span.blocks && status == RMH_OK; index++) {
        status = check_block(audit, pool, span, index, free_bits & bit(index));
    }
    return status;
}

/* `before` is the node that the piece before knows, through which a free would find the hole. */
static rmh_status_t check_hole(struct audit *audit, const struct pool *pool, struct piece piece,
                               uint32_t before)
{
    struct run run = piece.run;
    audit->holes++;
    if (!holes_reach(pool->holes, run, piece.node) ||
        (audit->walked_to == run.first &&
         hole_starting_at(pool->holes, run.first, before).word == 0)) {
        return corrupt("no list or entry leads to the hole at {hex}", run.first * PAGE_BYTES);
    }
    if (run.first != pool->pages.first && hole_ending_at(pool->holes, run.first).word != 0) {
        return corrupt("two holes touch at {hex}", run.first * PAGE_BYTES);
    }
    return RMH_OK;
}

static size_t count_live_marks(const struct map *map, uintptr_t page)
{
    /* The heap is quiet, so the states can be read as plain bytes, many at a time. */
    const uint8_t *states = (const uint8_t *)leaf_state(map_leaf(map, page), page);
    size_t count = shape_state(shape_at(map, page)) != BLOCK_FREE;
    for (size_t i = 0; i < PAGE_BYTES / BLOCK_MIN; i++) {
        count += states[i] != BLOCK_FREE;
    }
    return count;
}

static rmh_status_t check_piece(struct audit *audit, const struct pool *pool, struct piece piece,
                                uint32_t before)
{
    struct run run = piece.span.blocks ? span_run(piece.span) : piece.run;
    for (size_t page = run.first; page < run.end; page++) {
        uintptr_t address = page * PAGE_BYTES;
        if (map_pool(audit->map, address) != pool) {
            return corrupt("the page at {hex} is not in pool {count}", address, pool->region.id);
        }
        audit->live_marks += count_live_marks(audit->map, address);
        bool starts = page == run.first && piece.span.blocks;
        if ((!starts && span_at(audit->map, address).blocks) ||
            (!(starts && span_is_slab(piece.span)) &&
             atom_load(slab_word(audit->map, address), SEQ_CST))) {
            return corrupt("the page at {hex} has the words of a second slab", address);
        }
    }
    return piece.span.blocks ? check_span(audit, pool, piece.span)
                             : check_hole(audit, pool, piece, before);
}

static rmh_status_t check_pool(struct audit *audit, const struct pool *pool)
{
    rmh_status_t status = RMH_OK;
    audit->loose_pages += run_length(pool->pages);
    audit->walked_to = pool->pages.first;
    uint32_t before = 0;
    for (struct piece piece = {0};
         status == RMH_OK && store_next_piece(audit->store, pool, &piece);) {
        audit->loose_pages -= run_length(piece.run);
        status = check_piece(audit, pool, piece, before);
        audit->walked_to = piece.run.end;
        before = piece.node;
    }
    return status;
}

/* Pages in neither a span nor a hole must be in streams, and a hole off the walk overlaps a span.
 */
static rmh_status_t check_free_pages(const struct audit *audit, const rmh_heap_t *heap)
{
    struct cached cached = cache_set_total(&heap->caches);
    if (audit->loose_pages * PAGE_BYTES != cached.bytes - cached.block_bytes) {
        return corrupt("{size} are in no span and no hole, but the caches hold {size} of pages",
                       audit->loose_pages * PAGE_BYTES, cached.bytes - cached.block_bytes);
    }
    size_t nodes = 0;
    if (!holes_are_sound(&store_arena(audit->store, POOL_ORDINARY)->holes, &nodes) ||
        !holes_are_sound(&store_arena(audit->store, POOL_HEADROOM)->holes, &nodes)) {
        return corrupt("a shard has an editor, or its lists do not agree with its holes");
    }
    if (nodes != audit->holes) {
        return corrupt("the pools have {count} holes, but the shards have {count}", audit->holes,
                       nodes);
    }
    return RMH_OK;
}

static rmh_status_t check_pools(struct audit *audit, const rmh_heap_t *heap)
{
    size_t listed = 0;
    FOR_EACH_POOL (pool, &heap->store.pools) {
        rmh_status_t status = check_pool(audit, pool);
        if (status != RMH_OK) {
            return status;
        }
        listed += pool->region.length;
    }
    if (audit->cached_found != audit->cached_count) {
        return corrupt("the caches have {count} entries for {count} blocks", audit->cached_count,
                       audit->cached_found);
    }
    if (audit->live_marks != audit->live_found) {
        return corrupt("{count} addresses are marked live where no block starts",
                       audit->live_marks - audit->live_found);
    }
    size_t registered = atom_load(&heap->pools.registered_bytes, SEQ_CST);
    size_t charged = atom_load(&heap->pools.charged_bytes, SEQ_CST);
    size_t lingering = atom_load(&heap->pools.lingering_bytes, SEQ_CST);
    if (registered != listed || charged != listed + lingering ||
        charged != atom_load(&heap->pools.settled_bytes, SEQ_CST) ||
        charged > heap->settings.max_bytes) {
        return corrupt("{size} are in pools, but {size} are counted and {size} charged to the cap",
                       listed, registered, charged);
    }
    size_t active = 0;
    FOR_EACH_ACTIVE_CACHE (cache, &heap->caches) {
        active += !cache_has_key(cache, KEY_QUIET);
    }
    if (atom_load(&heap->pools.permits, SEQ_CST) ||
        in_flight_read(&heap->caches.in_flight, 1) % SECTION_ENDED != active) {
        return corrupt("a thread has a growth permit, or memory in flight");
    }
    return check_free_pages(audit, heap);
}

rmh_status_t rmh_check(const rmh_heap_t *heap)
{
    if (!heap) {
        return fail_null("rmh_check", "heap");
    }
    struct audit audit = {.store = &heap->store, .map = &heap->store.map};
    /* A thread that ends makes no call, but does empty its cache. */
    sync_lock();
    sync_read_begin();
    rmh_status_t status = collect_caches(&audit, &heap->caches);
    if (status == RMH_OK) {
        status = check_pools(&audit, heap);
    }
    sync_read_end();
    sync_unlock();
    free(audit.cached);
    return status;
}
