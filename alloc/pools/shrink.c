#include "alloc/pools/shrink.h"

#include "alloc/pools/service.h"
#include "alloc/store/survey.h"

/* Pools rest once those that serve are twice the live bytes. Half as much again stays. */
#define EXCESS_FACTOR 2
#define SLACK_SHARE 2

struct candidate {
    struct pool *pool;
    double fill;
};

/* The pools outside the headroom that serve or rest. It lasts for one read section. */
struct census {
    struct candidate *candidates; /* those that serve, and that a trim could take */
    size_t count;
    size_t serving_bytes;
    size_t live_bytes;
};

/* It counts blocks and not pages: after a peak, a few survivors can hold every slab. */
static size_t live_bytes_in(const struct store *store, const struct pool *pool)
{
    size_t bytes = 0;
    for (struct piece piece = {0}; store_next_piece(store, pool, &piece);) {
        struct span span = piece.span;
        if (span.blocks != 0) {
            uint64_t live = low_bits(span.blocks) & ~slab_free_bits(&store->map, span);
            bytes += count_bits(live) * span_block_size(span);
        }
    }
    return bytes;
}

static void take_census(const struct store *store, struct census *census, size_t capacity)
{
    FOR_EACH_POOL (pool, &store->pools) {
        if (pool->kind == POOL_HEADROOM || pool_is_draining(pool)) {
            continue;
        }
        size_t live = live_bytes_in(store, pool);
        census->live_bytes += live;
        if (pool_is_serving(pool)) {
            census->serving_bytes += pool->region.length;
            if (pool->kind == POOL_ORDINARY && census->count < capacity) {
                census->candidates[census->count++] =
                    (struct candidate){pool, (double)live / (double)pool->region.length};
            }
        }
    }
}

/* The emptiest first, and of those the youngest. */
static int by_fill(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->fill != b->fill) {
        return a->fill < b->fill ? -1 : 1;
    }
    return a->pool->region.id > b->pool->region.id ? -1 : 1;
}

/* What serves afterwards exceeds `target` by less than any candidate that still serves. */
static void rest_down_to(struct pools *pools, const struct census *census, size_t target,
                         struct op *op)
{
    qsort(census->candidates, census->count, sizeof *census->candidates, by_fill);
    size_t serving = census->serving_bytes;
    for (size_t i = 0; i < census->count; i++) {
        struct pool *pool = census->candidates[i].pool;
        expects(pool->region.length <= serving);
        if (serving - pool->region.length >= target) {
            serving -= pool->region.length;
            atom_add(&pools->shrinks_begun, 1);
            pool_set_service(pools, pool, POOL_SERVING, POOL_RESTING, op);
            atom_add(&pools->shrinks_ended, 1);
        }
    }
}

void shrink_rest(struct pools *pools, size_t keep, struct op *op)
{
    const struct settings *settings = pools->settings;
    expects(!(settings->flags & RMH_FIXED));
    struct arena *arena = &pools->store->ordinary;
    keep -= min_size(keep, settings->headroom_bytes);
    size_t count = 0;
    size_t serving = 0;
    sync_read_begin();
    FOR_EACH_POOL (pool, &pools->store->pools) {
        if (pool_service(pool) == POOL_RESTING) {
            pool_settle(pools, pool, op);
        } else if (pool_is_serving(pool) && pool->kind != POOL_HEADROOM) {
            count++;
            serving += pool->region.length;
        }
    }
    /* The census reads every span, so first see whether enough is free to be worth it. */
    struct census census = {0};
    if (count > 1 && serving > keep &&
        survey_hole_bytes(arena) + survey_slab_bytes(arena) > serving - serving / EXCESS_FACTOR &&
        (census.candidates = calloc(count, sizeof *census.candidates))) {
        take_census(pools->store, &census, count);
        size_t live = census.live_bytes;
        if (census.serving_bytes > EXCESS_FACTOR * live) {
            size_t needed = live + live / SLACK_SHARE + settings_spare_bytes(settings);
            rest_down_to(pools, &census, max_size(keep, needed), op);
        }
    }
    sync_read_end();
    free(census.candidates);
}

bool shrink_wake(struct pools *pools, size_t bytes, struct op *op)
{
    if (likely(!shrink_may_rest(pools))) {
        return false;
    }
    uint64_t ended = atom_load(&pools->shrinks_ended, SEQ_CST);
    /* A shrink that is under way may rest a pool behind the walk, and is not waited for. */
    bool none = atom_load(&pools->shrinks_begun, SEQ_CST) == ended;
    struct pool *shortest = NULL;
    sync_read_begin();
    FOR_EACH_POOL (pool, &pools->store->pools) {
        if (pool_service(pool) == POOL_RESTING) {
            size_t length = pool->region.length;
            none = false;
            if (length >= bytes && (!shortest || length < shortest->region.length)) {
                shortest = pool;
            }
        }
    }
    if (shortest) {
        pool_set_service(pools, shortest, POOL_RESTING, POOL_SERVING, op);
    }
    sync_read_end();
    if (none) {
        atom_raise(&pools->shrinks_undone, ended);
    }
    /* If none rests, another thread may have woken the last one since the caller's search. */
    return shortest || none;
}
