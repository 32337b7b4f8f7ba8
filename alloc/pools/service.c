#include "alloc/pools/service.h"

/* Puts a pool's holes and slabs where its service asks. */
static void sweep(struct store *store, const struct pool *pool, struct op *op)
{
    expects(op->section);
    for (struct piece piece = {0}; store_next_piece(store, pool, &piece);) {
        if (piece.span.blocks == 0) {
            holes_move(pool->holes, piece.node, op);
        } else if (span_is_slab(piece.span)) {
            slab_follow_pool(&store->ordinary.slabs, piece.span);
        }
    }
}

/*
 * Sends the frees of a span's live blocks to the store. False if a block is neither live nor free:
 * a pop that has passed its check may yet give that one its class.
 */
static bool uncache(const struct map *map, struct span span)
{
    bool all = true;
    uint64_t free_bits = slab_free_bits(map, span);
    for (size_t index = 0; span.size_class != CLASS_NONE && index < span.blocks; index++) {
        if (!(free_bits & bit(index))) {
            block_state *at = map_state(map, span_block(span, index));
            uint8_t state = span.size_class;
            all &= atom_cas(at, &state, BLOCK_UNCACHED) || state != BLOCK_FREE;
        }
    }
    return all;
}

void pool_settle(struct pools *pools, struct pool *pool, struct op *op)
{
    expects(sync_is_reading() && !op->section);
    /* The count is cleared only at the end, so a call that overlaps this one does the work too. */
    uint64_t unsettled = atom_load(&pool->unsettled, SEQ_CST);
    if (unsettled == 0) {
        return;
    }
    struct cache_set *caches = pools->caches;
    const struct map *map = &pools->store->map;
    atom_add(&caches->holds, 1);
    /* Pairs with the fence in hand_out(), and with the store that opens a cache. */
    bool settled = cache_set_drainer_fence(caches);
    cache_set_drain(caches, NULL, DRAIN_TIMEOUT, op);
    struct backoff backoff = {0};
    for (struct piece piece = {0}; store_next_piece(pools->store, pool, &piece);) {
        for (struct span span = piece.span; !pool_is_serving(pool) && !uncache(map, span);
             span = span_at(map, span.base)) {
            if (!backoff_pause(&backoff, DRAIN_TIMEOUT)) {
                settled = false;
                break;
            }
            cache_set_drain(caches, NULL, 0, op);
        }
    }
    atom_sub(&caches->holds, UINT64_C(1));
    if (settled) {
        atom_cas(&pool->unsettled, &unsettled, 0);
    }
}

bool pool_set_service(struct pools *pools, struct pool *pool, enum service from, enum service to,
                      struct op *op)
{
    expects(sync_is_reading() && !op->in_cache);
    expects(pool->kind != POOL_HEADROOM && from != POOL_DRAINING && from != to);
    in_flight_begin(op, ANY_BYTES);
    uint32_t service = from;
    /* Before the change, for whoever sees it first; and after, in case a settle came between. */
    atom_add(&pool->unsettled, from == POOL_SERVING);
    bool changed = atom_load(&pool->published, SEQ_CST) && atom_cas(&pool->service, &service, to);
    atom_add(&pool->unsettled, changed && from == POOL_SERVING);
    if (changed && (from == POOL_SERVING || to == POOL_SERVING)) {
        atom_add(&pools->store->shards.switches, 1);
        sweep(pools->store, pool, op);
    }
    in_flight_end(op);
    if (changed && to >= POOL_OVER_CAP) {
        atom_store(&pools->may_drain, 1, SEQ_CST);
    }
    if (changed && from == POOL_SERVING) {
        pool_settle(pools, pool, op);
    }
    return changed;
}

bool pool_has_live_block(const struct store *store, const struct pool *pool)
{
    expects(sync_is_reading());
    for (struct piece piece = {0}; store_next_piece(store, pool, &piece);) {
        for (size_t index = 0; index < piece.span.blocks; index++) {
            if (span_is_live(&store->map, span_block(piece.span, index))) {
                return true;
            }
        }
    }
    return false;
}

size_t pool_used_pages(const struct store *store, const struct pool *pool)
{
    expects(sync_is_reading());
    size_t pages = run_length(pool->pages);
    for (struct piece piece = {0}; store_next_piece(store, pool, &piece);) {
        pages -= piece.span.blocks == 0 ? run_length(piece.run) : 0;
    }
    return pages;
}
