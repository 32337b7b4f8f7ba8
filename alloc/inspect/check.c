/*
 * The audit: every page and every block of a quiet heap is in exactly one place.
 *
 * Most of the map's tables are never written, and reading them would make them resident. So where
 * an entry should be zero, the audit reads it only if it is in memory already.
 */
#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/core/heap.h"

#include <stdlib.h>

#define corrupt(...) fail(RMH_ERR_CORRUPT, "the heap is corrupt, or was not quiet: " __VA_ARGS__)

enum {
    WINDOW_BYTES = MIB,
    WINDOW_FLAGS = WINDOW_BYTES / (4 * KIB) /* no system has smaller pages */
};

/* Which system pages of a part of one table are in memory. */
struct window {
    uintptr_t start;
    uintptr_t end;
    unsigned char flags[WINDOW_FLAGS];
};

struct audit {
    size_t system_page;
    struct window states, entries, slab_words;
    const struct store *store;
    const struct map *map;
    uintptr_t *cached; /* the blocks in all caches, sorted */
    size_t cached_count;
    size_t cached_found; /* in slabs */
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
        if (cache_state_is(cache, cache->open_state) && next && next != top[-1]) {
            return corrupt("a cache would hand out {hex}, which is not the block on top of its bin",
                           next);
        }
    }
    if (cache_state_is(cache, CACHE_QUIET) &&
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
    expects(sync_is_locked());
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

/*
 * Whether the map leads from a block's last byte to its span. For a long block it reads only the
 * midpoint: span_around() would also read unwritten entries, and make them resident.
 */
static bool end_leads_to_start(const struct map *map, struct span span, uintptr_t block)
{
    if (span.size_class != CLASS_NONE || span.pages == 1) {
        return span_around(map, block + span_block_size(span) - 1).base == span.base;
    }
    size_t page = span_midpoint(span_run(span));
    size_t back = atom_load(span_midpoint_entry(map_leaf_of_page(map, page), page), RELAXED);
    return page - back == span_run(span).first;
}

static rmh_status_t check_block(struct audit *audit, const struct pool *pool, struct span span,
                                size_t index, bool in_slab)
{
    expects(index < span.blocks);
    uintptr_t address = span_block(span, index);
    uint8_t state = span_state_now(audit->map, address);
    bool live = state != BLOCK_FREE;
    bool cached =
        bsearch(&address, audit->cached, audit->cached_count, sizeof address, compare_addresses);
    audit->cached_found += cached;
    if (live + cached + in_slab != 1) {
        return corrupt("the block at {hex} should be in one place, but is {text}live, {text}cached "
                       "and {text}free in its slab",
                       address, live ? "" : "not ", cached ? "" : "not ", in_slab ? "" : "not ");
    }
    if (span_of_block(audit->map, address).base != span.base ||
        !end_leads_to_start(audit->map, span, address) ||
        (span.size_class != CLASS_NONE &&
         leaf_class(map_leaf(audit->map, address), address) != span.size_class)) {
        return corrupt("the address map puts the block at {hex} in the wrong slab", address);
    }
    /* A block keeps the state that it got while its pool was out of service. */
    bool uncached = state == BLOCK_UNCACHED && atom_load(&audit->store->shards.switches, SEQ_CST);
    if (live && !uncached && !state_has(state, BLOCK_SHARED) && !state_has(state, BLOCK_TAGGED) &&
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
    if (free_bits && pool_is_serving(pool) &&
        !slab_is_reached(&store_arena(audit->store, pool->kind)->slabs, span)) {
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
    if (!holes_reach(holes_for(pool), run, piece.node) ||
        (audit->walked_to == run.first &&
         hole_starting_at(pool->holes, run.first, before).word == 0)) {
        return corrupt("no list or entry leads to the hole at {hex}", run.first * PAGE_BYTES);
    }
    if (run.first != pool->pages.first && hole_ending_at(pool->holes, run.first).word != 0) {
        return corrupt("two holes touch at {hex}", run.first * PAGE_BYTES);
    }
    return RMH_OK;
}

static bool is_resident(const struct audit *audit, struct window *window, const struct leaf *leaf,
                        const void *entry)
{
    expects((uintptr_t)entry - (uintptr_t)leaf < sizeof *leaf);
    uintptr_t at = (uintptr_t)entry;
    if (at < window->start || at >= window->end) {
        window->start = round_down(at, audit->system_page);
        window->end = min_size(window->start + WINDOW_BYTES, (uintptr_t)(leaf + 1));
        vm_find_resident((void *)window->start, window->end - window->start, window->flags);
    }
    return window->flags[(at - window->start) / audit->system_page] & 1;
}

/* A page's states may be marked only where a block of its span starts, if that has a class. */
static rmh_status_t check_states(const uint8_t *states, uintptr_t page, struct span span)
{
    /* The heap is quiet, so the states can be read as plain bytes, many at a time. */
    uint8_t any = BLOCK_FREE;
    for (size_t i = 0; i < PAGE_BYTES / BLOCK_MIN; i++) {
        any |= states[i];
    }
    for (size_t i = 0; any != BLOCK_FREE && i < PAGE_BYTES / BLOCK_MIN; i++) {
        size_t offset = page + i * BLOCK_MIN - span.base;
        if (states[i] != BLOCK_FREE &&
            (span.size_class == CLASS_NONE || offset % span_block_size(span) != 0 ||
             offset / span_block_size(span) >= span.blocks)) {
            return corrupt("{hex} is marked live where no block starts", page + i * BLOCK_MIN);
        }
    }
    return RMH_OK;
}

static rmh_status_t check_page(struct audit *audit, const struct pool *pool, uintptr_t address,
                               struct span span)
{
    const struct map *map = audit->map;
    if (map_pool(map, address) != pool) {
        return corrupt("the page at {hex} is not in pool {count}", address, pool->region.id);
    }
    struct leaf *leaf = map_leaf(map, address);
    const atom_u64 *word = slab_word(map, address);
    bool starts = span.blocks && address == span.base;
    if ((!starts &&
         is_resident(audit, &audit->entries, leaf, map_page(map, address / PAGE_BYTES)) &&
         span_at(map, address).blocks) ||
        (!(starts && span_is_slab(span)) && is_resident(audit, &audit->slab_words, leaf, word) &&
         atom_load(word, SEQ_CST))) {
        return corrupt("the page at {hex} has the words of a second slab", address);
    }
    const uint8_t *states = (const uint8_t *)leaf_state(leaf, address);
    return is_resident(audit, &audit->states, leaf, states) ? check_states(states, address, span)
                                                            : RMH_OK;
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
        struct run run = piece.span.blocks ? span_run(piece.span) : piece.run;
        for (size_t page = run.first; page < run.end && status == RMH_OK; page++) {
            status = check_page(audit, pool, page * PAGE_BYTES, piece.span);
        }
        if (status == RMH_OK) {
            status = piece.span.blocks ? check_span(audit, pool, piece.span)
                                       : check_hole(audit, pool, piece, before);
        }
        audit->walked_to = piece.run.end;
        before = piece.node;
    }
    return status;
}

/* Pages in no span and no hole must be in streams, and the walk must have met every hole. */
static rmh_status_t check_free_pages(const struct audit *audit, const rmh_heap_t *heap)
{
    struct cached cached = cache_set_total(&heap->caches);
    if (audit->loose_pages * PAGE_BYTES != cached.bytes - cached.block_bytes) {
        return corrupt("{size} are in no span and no hole, but the caches hold {size} of pages",
                       audit->loose_pages * PAGE_BYTES, cached.bytes - cached.block_bytes);
    }
    size_t nodes = 0;
    if (!holes_are_sound(&store_arena(audit->store, POOL_ORDINARY)->holes, &nodes) ||
        !holes_are_sound(&store_arena(audit->store, POOL_HEADROOM)->holes, &nodes) ||
        !holes_are_sound(audit->store->shards.parked, &nodes)) {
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
    expects(sync_is_reading());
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
    size_t registered = atom_load(&heap->pools.registered_bytes, SEQ_CST);
    size_t charged = atom_load(&heap->pools.charged_bytes, SEQ_CST);
    size_t lingering = atom_load(&heap->pools.lingering_bytes, SEQ_CST);
    if (registered != listed || charged != listed + lingering ||
        charged != atom_load(&heap->pools.settled_bytes, SEQ_CST) ||
        charged > max_size(settings_max_bytes(&heap->settings), heap->pools.lowered_at_bytes)) {
        return corrupt("{size} are in pools, but {size} are counted and {size} charged to the cap",
                       listed, registered, charged);
    }
    size_t active = 0;
    FOR_EACH_ACTIVE_CACHE (cache, &heap->caches) {
        active += !cache_state_is(cache, CACHE_QUIET);
    }
    if (atom_load(&heap->pools.permits, SEQ_CST) ||
        in_flight_read(&heap->caches.in_flight, 1) % IN_FLIGHT_ENDED != active) {
        return corrupt("a thread has a growth permit, or memory in flight");
    }
    return check_free_pages(audit, heap);
}

rmh_status_t rmh_check(const rmh_heap_t *heap)
{
    if (!heap) {
        return fail_null("rmh_check", "heap");
    }
    struct audit audit = {
        .system_page = vm_page_size(), .store = &heap->store, .map = &heap->store.map};
    /* Take the lock, since even on a quiet heap a thread may end, and empty its cache. */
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
