#include "alloc/core/verdict.h"

#include "alloc/pools/growth.h"
#include "alloc/pools/shrink.h"
#include "alloc/pools/trim.h"
#include "alloc/store/survey.h"

size_t verdict_most_pools(const rmh_heap_t *heap)
{
    const struct settings *settings = &heap->settings;
    size_t headroom = divide_up(settings->headroom_bytes, settings_max_pool_bytes(settings));
    return settings->max_pools != 0 ? settings->max_pools - min_size(headroom, settings->max_pools)
                                    : SIZE_MAX;
}

/* The most blocks that `bytes` of the longest pools could hold, in up to `max_pools` of them. */
static size_t most_blocks(const struct settings *settings, struct request request, size_t bytes,
                          size_t max_pools)
{
    size_t pool = settings_max_pool_bytes(settings);
    size_t pools = min_size(max_pools, bytes / pool);
    size_t rest = pools == max_pools ? 0 : bytes % pool;
    return pools * request_blocks_in(&request, pool / PAGE_BYTES) +
           request_blocks_in(&request, rest / PAGE_BYTES);
}

size_t verdict_most_bytes(const rmh_heap_t *heap, struct terms terms)
{
    const struct settings *settings = &heap->settings;
    return settings_max_bytes(settings) -
           (terms.may & MAY_USE_HEADROOM ? 0 : settings->headroom_bytes);
}

size_t need_blocks_in_pool(const struct need *need, const struct pool *pool)
{
    size_t first = round_up(pool->pages.first, divide_up(need->request.alignment, PAGE_BYTES));
    return first < pool->pages.end ? request_blocks_in(&need->request, pool->pages.end - first) : 0;
}

bool verdict_has_all_its_pools(const rmh_heap_t *heap)
{
    return heap->settings.flags & RMH_FIXED ||
           (heap->settings.flags & RMH_ADOPTED_ONLY &&
            atom_load(&heap->pools.registered_bytes, SEQ_CST) != 0);
}

/* Whether only today's pools count: the heap adds none, or none that is sure of the alignment. */
static bool is_bound_to_pools(const rmh_heap_t *heap, const struct request *request)
{
    if (heap->settings.flags & RMH_ADOPTED_ONLY) {
        return verdict_has_all_its_pools(heap);
    }
    return request->alignment > PAGE_BYTES &&
           (heap->settings.flags & RMH_FIXED ||
            request_pool_bytes(request) > settings_max_pool_bytes(&heap->settings));
}

static bool pools_could_hold(const rmh_heap_t *heap, const struct need *need)
{
    size_t blocks = 0;
    sync_read_begin();
    FOR_EACH_POOL (pool, &heap->store.pools) {
        if ((pool->kind != POOL_HEADROOM || need_may(need, MAY_USE_HEADROOM)) &&
            (blocks += need_blocks_in_pool(need, pool)) >= need->count) {
            break;
        }
    }
    sync_read_end();
    return blocks >= need->count;
}

bool verdict_is_never(const rmh_heap_t *heap, const struct need *need)
{
    const struct settings *settings = &heap->settings;
    const struct request *request = &need->request;
    if (request->size >
        min_size(settings_max_pool_bytes(settings), verdict_most_bytes(heap, need->terms))) {
        return true;
    }
    if (is_bound_to_pools(heap, request)) {
        return !pools_could_hold(heap, need);
    }
    if (need->count == 1) {
        return false;
    }
    size_t ordinary = verdict_most_bytes(heap, (struct terms){0});
    size_t headroom = need_may(need, MAY_USE_HEADROOM) ? settings->headroom_bytes : 0;
    return need->count > most_blocks(settings, *request, ordinary, verdict_most_pools(heap)) +
                             most_blocks(settings, *request, headroom, SIZE_MAX);
}

struct need need_unrounded_if_never(const rmh_heap_t *heap, struct need need)
{
    if (verdict_is_never(heap, &need) && !request_has_slabs(&need.request)) {
        need.request.size_class = CLASS_NONE;
    }
    return need;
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

/* One search for a need, through the arenas that it may use. */
struct look {
    const struct need *need;
    struct batch *batch;
    struct op *op;
    size_t missing; /* of the blocks, after the arenas searched so far */
};

static enum found search(struct arena *arena, struct look *look)
{
    const struct need *need = look->need;
    if (need->count == 1) {
        return store_take(arena, &need->request, look->batch, look->op);
    }
    size_t pages = request_pages(&need->request);
    uint64_t watch = holes_watch(&arena->holes, pages);
    bool calm = holes_stayed(&arena->holes, watch, pages);
    look->missing = count_missing(arena, need, look->missing, true);
    if (look->missing == 0) {
        return FOUND;
    }
    return calm && holes_stayed(&arena->holes, watch, pages) ? FOUND_NONE : FOUND_UNSURE;
}

/* Whether free blocks of larger classes make up for the missing ones. */
static bool search_larger(struct arena *arena, const struct look *look)
{
    const struct request *request = &look->need->request;
    if (look->need->count == 1) {
        return store_take_larger(arena, request, look->batch, look->op);
    }
    size_t blocks = 0;
    for (unsigned larger = request->size_class + 1; larger > 1 && larger < CLASS_SLAB_END;
         larger++) {
        if (request_takes_slab_block(request, class_size(request->classes, larger))) {
            blocks += slabs_free_blocks(&arena->slabs, larger, look->missing);
        }
    }
    return blocks >= look->missing;
}

static enum found search_last_resorts(struct store *store, struct look *look)
{
    if (search_larger(&store->ordinary, look)) {
        return FOUND;
    }
    if (!need_may(look->need, MAY_USE_HEADROOM)) {
        return FOUND_NONE;
    }
    enum found found = search(&store->headroom, look);
    return found != FOUND && search_larger(&store->headroom, look) ? FOUND : found;
}

static enum outlook outlook_for(rmh_heap_t *heap, const struct need *need, size_t missing)
{
    return is_bound_to_pools(heap, &need->request)
               ? OUTLOOK_CAPPED
               : cap_outlook(&heap->pools, need_bytes(need, missing));
}

/* What new pools must have once the empty ones are gone. */
static size_t bytes_after_recycling(rmh_heap_t *heap, const struct need *need)
{
    return need_bytes(need, need->count == 1
                                ? 1
                                : count_missing(&heap->store.ordinary, need, need->count, false));
}

/* For a need that the pools have no room for, and that may not have a new one now. */
static enum verdict verdict_on_releases(rmh_heap_t *heap, const struct need *need, size_t missing,
                                        bool at_provider)
{
    if (is_bound_to_pools(heap, &need->request)) {
        return VERDICT_FULL;
    }
    struct pools *pools = &heap->pools;
    struct amount lingering = cap_lingering(pools);
    bool peers_suffice =
        lingering.pools != 0 && cap_would_allow(pools, need_bytes(need, missing), lingering);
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

struct finding verdict_on(rmh_heap_t *heap, const struct need *need, unsigned known,
                          struct batch *batch, struct op *op)
{
    expects(need->count == 1 || (need->count > 1 && !batch));
    uint64_t before;
    struct look look;
    enum found found;
    do {
        before = in_flight_read(&heap->caches.in_flight, need->request.size);
        look = (struct look){need, batch, op, need->count};
        found = search(&heap->store.ordinary, &look);
        if (found == FOUND) {
            return (struct finding){.verdict = VERDICT_FITS};
        }
        if (verdict_is_never(heap, need)) {
            return (struct finding){.verdict = VERDICT_NEVER};
        }
    } while (shrink_wake(&heap->pools, need->request.size, op));
    /* The caps may be read after the search: a pool added in between has ended a section. */
    enum outlook outlook = outlook_for(heap, need, look.missing);
    bool can_grow = outlook == OUTLOOK_ROOM && !(known & PROVIDER_REFUSED);
    struct finding finding = {.verdict = VERDICT_CAN_GROW, .missing = look.missing};
    if (can_grow && need_may(need, MAY_GROW)) {
        return finding;
    }
    if (in_flight_any(before) && !(known & CACHES_DRAINED) &&
        cache_set_may_hold_blocks(&heap->caches)) {
        return (struct finding){.verdict = VERDICT_NEEDS_DRAIN};
    }
    enum found resort = search_last_resorts(&heap->store, &look);
    if (resort == FOUND) {
        return (struct finding){.verdict = VERDICT_FITS};
    }
    if (can_grow || outlook == OUTLOOK_PENDING) {
        finding.verdict = can_grow ? VERDICT_CAN_GROW : VERDICT_POOL_PENDING;
        return finding;
    }
    finding.verdict = verdict_on_releases(heap, need, look.missing, outlook == OUTLOOK_ROOM);
    if (finding.verdict != VERDICT_FULL) {
        return finding;
    }
    /* A release may have begun since the outlook, and taken with it the pools that were counted. */
    uint64_t after = in_flight_read(&heap->caches.in_flight, need->request.size);
    finding.moved = after != before || outlook_for(heap, need, look.missing) != outlook;
    bool sure = found == FOUND_NONE && resort == FOUND_NONE && !finding.moved;
    if (!sure || !in_flight_stood_still(before, after)) {
        finding.verdict = VERDICT_MEMORY_MOVING;
    }
    return finding;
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
    /* Loans, lingering pools and recycling may all make room, and the first two need peers. Adopted
     * ranges may all be too short. */
    if (found == FOUND_UNSURE || heap_extension(heap) ||
        heap->settings.flags & (RMH_RECYCLE_POOLS | RMH_ADOPTED_ONLY) ||
        shrink_may_rest(&heap->pools) ||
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
