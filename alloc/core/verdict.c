#include "alloc/core/verdict.h"

#include "alloc/pools/growth.h"
#include "alloc/pools/trim.h"
#include "alloc/store/survey.h"

/* The most blocks that `bytes` of the longest pools could hold. */
static size_t most_blocks(const struct settings *settings, struct request request, size_t bytes)
{
    size_t pool = settings->max_pool_bytes;
    size_t pools =
        settings->max_pools != 0 ? min_size(settings->max_pools, bytes / pool) : bytes / pool;
    size_t rest = settings->max_pools != 0 && pools == settings->max_pools ? 0 : bytes % pool;
    return pools * request_blocks_in(&request, pool / PAGE_BYTES) +
           request_blocks_in(&request, rest / PAGE_BYTES);
}

bool verdict_is_never(const rmh_heap_t *heap, const struct need *need)
{
    const struct settings *settings = &heap->settings;
    const struct request *request = &need->request;
    if (need->count == 1 || request->size > settings->max_pool_bytes) {
        return request->size > settings->max_pool_bytes ||
               request_pool_bytes(request) > settings->max_pool_bytes;
    }
    size_t most = most_blocks(settings, *request, settings->max_bytes - settings->headroom_bytes);
    return need->count >
           most + most_blocks(settings, *request, need->headroom ? settings->headroom_bytes : 0);
}

bool verdict_is_never_unrounded(const rmh_heap_t *heap, struct need *need)
{
    if (!verdict_is_never(heap, need)) {
        return false;
    }
    if (!request_has_slabs(&need->request)) {
        need->request.size_class = CLASS_NONE;
    }
    return verdict_is_never(heap, need);
}

bool verdict_provider_has_refused(const rmh_heap_t *heap, const struct need *need)
{
    size_t refused = growth_refusal(&heap->pools).bytes;
    return refused != 0 && refused <= request_pool_bytes(&need->request);
}

static size_t count_missing(struct arena *arena, const struct need *need, size_t of,
                            bool with_empty_pools)
{
    return of - min_size(of, survey_blocks(arena, &need->request, of, with_empty_pools));
}

/* Counts down `missing` by what one arena has. */
static enum found search(struct arena *arena, struct need *need, struct op *op)
{
    if (need->count == 1) {
        return store_take(arena, &need->request, need->batch, op);
    }
    size_t pages = request_pages(&need->request);
    uint64_t watch = holes_watch(&arena->holes, pages);
    bool calm = holes_stayed(&arena->holes, watch, pages);
    need->missing = count_missing(arena, need, need->missing, true);
    if (need->missing == 0) {
        return FOUND;
    }
    return calm && holes_stayed(&arena->holes, watch, pages) ? FOUND_NONE : FOUND_UNSURE;
}

static enum found search_larger(struct arena *arena, struct need *need, struct op *op)
{
    if (need->count == 1) {
        return store_take_larger(arena, &need->request, need->batch, op) ? FOUND : FOUND_NONE;
    }
    size_t blocks = 0;
    for (unsigned larger = need->request.size_class + 1; larger > 1 && larger < CLASS_SLAB_END;
         larger++) {
        if (request_takes_slab_block(&need->request, class_size(need->request.classes, larger))) {
            blocks += slabs_free_blocks(&arena->slabs, larger, need->missing);
        }
    }
    return blocks >= need->missing ? FOUND : FOUND_NONE;
}

static enum found search_last_resorts(struct store *store, struct need *need, struct op *op)
{
    if (search_larger(&store->ordinary, need, op) == FOUND) {
        return FOUND;
    }
    if (!need->headroom) {
        return FOUND_NONE;
    }
    enum found found = search(&store->headroom, need, op);
    return found != FOUND && search_larger(&store->headroom, need, op) == FOUND ? FOUND : found;
}

/* What new pools must have once the empty ones are gone. */
static size_t bytes_after_recycling(rmh_heap_t *heap, const struct need *need)
{
    return need_bytes(need, need->count == 1
                                ? 1
                                : count_missing(&heap->store.ordinary, need, need->count, false));
}

/* For a need that the pools have no room for, and that may not have a new one now. */
static enum verdict verdict_on_releases(rmh_heap_t *heap, const struct need *need, bool at_provider)
{
    struct pools *pools = &heap->pools;
    struct amount lingering = cap_lingering(pools);
    bool peers_suffice =
        lingering.pools != 0 && cap_would_allow(pools, need_bytes(need, need->missing), lingering);
    if (heap->settings.flags & RMH_RECYCLE_POOLS && (at_provider || !peers_suffice)) {
        struct amount empty = trim_empty_pools(pools);
        struct amount both = amount_sum(empty, lingering);
        if (empty.pools != 0 &&
            (at_provider || cap_would_allow(pools, bytes_after_recycling(heap, need), both))) {
            return VERDICT_CAN_RECYCLE;
        }
    }
    if (peers_suffice) {
        return VERDICT_PEER_PENDING;
    }
    return at_provider ? VERDICT_PROVIDER_LIMIT : VERDICT_FULL;
}

enum verdict verdict_on(rmh_heap_t *heap, struct need *need, struct op *op)
{
    uint64_t before = in_flight_read(&heap->caches.in_flight, need->request.size);
    need->missing = need->count;
    enum found found = search(&heap->store.ordinary, need, op);
    if (found == FOUND) {
        return VERDICT_FITS;
    }
    if (verdict_is_never(heap, need)) {
        return VERDICT_NEVER;
    }
    /* It may come after the search: a pool that was added meanwhile has ended a section. */
    enum outlook outlook = cap_outlook(&heap->pools, need_bytes(need, need->missing));
    bool can_grow = outlook == OUTLOOK_ROOM && !need->refused;
    if (can_grow && need->may_grow) {
        return VERDICT_CAN_GROW;
    }
    if (in_flight_any(before) && !need->drained && cache_set_may_hold_blocks(&heap->caches)) {
        return VERDICT_NEEDS_DRAIN;
    }
    enum found resort = search_last_resorts(&heap->store, need, op);
    if (resort == FOUND) {
        return VERDICT_FITS;
    }
    if (can_grow || outlook == OUTLOOK_PENDING) {
        return can_grow ? VERDICT_CAN_GROW : VERDICT_POOL_PENDING;
    }
    enum verdict verdict = verdict_on_releases(heap, need, outlook == OUTLOOK_ROOM);
    if (verdict != VERDICT_FULL) {
        return verdict;
    }
    /* A release may have begun since the outlook, and taken with it the pools that were counted. */
    uint64_t after = in_flight_read(&heap->caches.in_flight, need->request.size);
    need->moved =
        after != before || cap_outlook(&heap->pools, need_bytes(need, need->missing)) != outlook;
    bool sure = found == FOUND_NONE && resort == FOUND_NONE && !need->moved;
    return sure && in_flight_stood_still(before, after) ? VERDICT_FULL : VERDICT_MEMORY_MOVING;
}

enum verdict verdict_at_a_glance(rmh_heap_t *heap, size_t size, size_t *first, struct op *op)
{
    struct arena *arena = &heap->store.ordinary;
    size_t pages = divide_up(size, PAGE_BYTES);
    uint64_t before = in_flight_read(op->in_flight, size);
    enum found found = holes_take_block(&arena->holes, pages, first, op);
    if (found == FOUND) {
        return VERDICT_FITS;
    }
    /* Loans, lingering pools and recycling may all make room, and the first two need peers. */
    if (found == FOUND_UNSURE || heap_extension(heap) || heap->settings.flags & RMH_RECYCLE_POOLS ||
        cap_outlook(&heap->pools, pages * PAGE_BYTES) != OUTLOOK_CAPPED) {
        return VERDICT_MEMORY_MOVING;
    }
    if (size < SLAB_BLOCK_MAX) {
        struct request request = request_for(&heap->store, size, 0);
        if (store_take_larger(arena, &request, NULL, op)) {
            return VERDICT_MEMORY_MOVING;
        }
    }
    bool sure = in_flight_stood_still(before, in_flight_read(op->in_flight, size));
    return sure ? VERDICT_FULL : VERDICT_MEMORY_MOVING;
}
