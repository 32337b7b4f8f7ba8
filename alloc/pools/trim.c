#include "alloc/pools/trim.h"

#include "alloc/pools/growth.h"
#include "alloc/pools/policy.h"
#include "alloc/pools/service.h"
#include "alloc/pools/shrink.h"

/* The pools that are leaving form a list that is marked and read as the pool list is. */
static void begin_leaving(struct pools *pools, struct pool *pool)
{
    uintptr_t first = atom_load(&pools->leaving, RELAXED);
    do {
        atom_store(&pool->next_leaving, first, RELAXED); /* The CAS publishes it. */
    } while (!atom_cas(&pools->leaving, &first, (uintptr_t)pool));
}

/* On return, no new reader can reach the pool. It unlinks the marked pools on its way. */
static void end_leaving(struct pools *pools, struct pool *pool)
{
    atom_or(&pool->next_leaving, POOL_REMOVED);
    sync_read_begin();
    _Atomic uintptr_t *link = &pools->leaving;
    for (struct pool *at; (at = pool_list_follow(link));) {
        uintptr_t next = atom_load(&at->next_leaving, SEQ_CST);
        uintptr_t expected = (uintptr_t)at;
        if (!(next & POOL_REMOVED)) {
            link = &at->next_leaving;
        } else if (!atom_cas(link, &expected, next & ~POOL_REMOVED)) {
            link = &pools->leaving;
        } else if (at == pool) {
            break;
        }
    }
    sync_read_end();
}

bool trim_is_leaving(const struct pools *pools, uint64_t id)
{
    sync_read_begin();
    const struct pool *pool = pool_list_follow(&pools->leaving);
    while (pool && pool->region.id != id) {
        pool = pool_list_follow(&pool->next_leaving);
    }
    sync_read_end();
    return pool != NULL;
}

static void release(struct pools *pools, struct pool *pool)
{
    growth_deregister(pools, pool);
    cap_refund(pools, pool->region.length);
    end_leaving(pools, pool);
    pool_list_retire(&pools->store->pools, pool);
}

bool pool_ref_take(struct pool *pool)
{
    expects(sync_is_reading());
    uint64_t count = atom_load(&pool->references, RELAXED);
    while (!(count & POOL_RETIRED)) {
        if (atom_cas(&pool->references, &count, count + 1)) {
            return true;
        }
    }
    return false;
}

bool pool_ref_drop(struct pools *pools, struct pool *pool)
{
    expects((atom_load(&pool->references, SEQ_CST) & ~POOL_RETIRED) != 0);
    if (atom_sub(&pool->references, UINT64_C(1)) != POOL_RETIRED + 1) {
        return false;
    }
    cap_unsettle(pools, pool->region.length);
    atom_sub(&pools->lingering_bytes, pool->region.length);
    atom_sub(&pools->lingering_pools, UINT64_C(1));
    release(pools, pool);
    return true;
}

/* For a pool that is sealed, discounted and unlisted. Returns whether it released the pool. */
static bool pool_ref_retire(struct pools *pools, struct pool *pool)
{
    expects(!pool_is_retired(pool) && pool->kind != POOL_HEADROOM);
    /* Take a reference too, so that no peer releases the pool before it counts as lingering. */
    if (atom_add(&pool->references, POOL_RETIRED + 1) == 0) {
        release(pools, pool);
        return true;
    }
    atom_add(&pools->lingering_bytes, pool->region.length);
    atom_add(&pools->lingering_pools, 1);
    cap_settle(pools, pool->region.length);
    /* After the mark, so whoever sees this count also sees that the pool is retired. */
    atom_add(&pools->retirements, 1);
    return pool_ref_drop(pools, pool);
}

/* How many pools one walk of the list can retire. */
enum {
    BATCH_POOLS = 256
};

static bool trim_could_take(const struct pool *pool)
{
    return (pool->kind == POOL_ORDINARY || pool_service(pool) == POOL_DRAINING) &&
           store_pool_is_empty(pool) && atom_load(&pool->published, SEQ_CST);
}

/* Takes a pool's pages and discounts it, unless it is in use or fewer than `keep` would remain. */
static bool seal(struct pools *pools, struct pool *pool, size_t keep, struct op *op)
{
    in_flight_begin(op, ANY_BYTES);
    bool sealed = holes_take_pool(pool, op);
    if (sealed && !cap_discount(pools, pool->region.length, pool_is_draining(pool) ? 0 : keep)) {
        holes_give(pool, pool->pages, 0, op);
        sealed = false;
    }
    /* From here the pool shows as charged but not settled, which says that it is on its way out. */
    in_flight_end(op);
    return sealed;
}

static bool can_spare(const struct pools *pools, const struct pool *pool, size_t keep)
{
    size_t registered = atom_load(&pools->registered_bytes, SEQ_CST);
    return pool_is_draining(pool) || pool->region.length <= registered - min_size(registered, keep);
}

/* Seals up to `most` pools, the youngest that can go. Returns how many. */
static size_t seal_youngest(struct pools *pools, size_t keep, size_t most, struct pool **sealed,
                            struct op *op)
{
    expects(most != 0 && most <= BATCH_POOLS);
    struct pool *ring[BATCH_POOLS];
    size_t count = 0;
    size_t seen;
    sync_read_begin();
    do {
        seen = 0;
        FOR_EACH_POOL (pool, &pools->store->pools) {
            if (can_spare(pools, pool, keep) && trim_could_take(pool)) {
                ring[seen++ % BATCH_POOLS] = pool;
            }
        }
        for (size_t age = 0; age < min_size(seen, BATCH_POOLS) && count < most; age++) {
            struct pool *pool = ring[(seen - 1 - age) % BATCH_POOLS];
            if (can_spare(pools, pool, keep) && seal(pools, pool, keep, op)) {
                sealed[count++] = pool;
            }
        }
    } while (seen != 0 && count == 0);
    sync_read_end();
    return count;
}

/* Seals, unlists and retires up to `most` empty pools. Returns whether there were any. */
static bool retire(struct pools *pools, size_t keep, size_t most, struct trimmed *trimmed,
                   struct op *op)
{
    struct pool *sealed[BATCH_POOLS];
    size_t count = seal_youngest(pools, keep, most, sealed, op);
    for (size_t i = count; i-- > 0;) { /* so that each is first in that list when it is released */
        begin_leaving(pools, sealed[i]);
    }
    if (count != 0) {
        pool_list_remove(&pools->store->pools, sealed, count);
    }
    for (size_t i = 0; i < count; i++) {
        trimmed->bytes += sealed[i]->region.length;
        policy_forget(pools, sealed[i]->region.length);
        trimmed->made_room |= pool_ref_retire(pools, sealed[i]);
        op_count(op, COUNT_POOL_RETIRED);
    }
    return count != 0;
}

struct amount trim_empty_pools(struct pools *pools)
{
    struct amount empty = {0};
    sync_read_begin();
    FOR_EACH_POOL (pool, &pools->store->pools) {
        if (trim_could_take(pool)) {
            empty = (struct amount){empty.bytes + pool->region.length, empty.pools + 1};
        }
    }
    sync_read_end();
    return empty;
}

void trim_to_fit(struct pools *pools, size_t bytes, struct op *op)
{
    struct trimmed trimmed = {0};
    size_t batch = bytes == SIZE_MAX ? BATCH_POOLS : 1;
    while (!cap_would_allow(pools, bytes, cap_lingering(pools)) &&
           retire(pools, 0, batch, &trimmed, op)) {
        op_count(op, COUNT_POOL_RECYCLED);
    }
    pool_list_reclaim_excess(&pools->store->pools);
}

struct trimmed trim_draining(struct pools *pools, struct op *op)
{
    struct trimmed trimmed = {0};
    atom_store(&pools->may_drain, 0, SEQ_CST);
    sync_read_begin();
    FOR_EACH_POOL (pool, &pools->store->pools) {
        if (pool_is_draining(pool)) {
            atom_store(&pools->may_drain, 1, SEQ_CST);
            pool_settle(pools, pool, op);
        }
    }
    sync_read_end();
    while (retire(pools, SIZE_MAX, BATCH_POOLS, &trimmed, op)) {
    }
    pool_list_reclaim_excess(&pools->store->pools);
    return trimmed;
}

struct trimmed trim_pools(struct pools *pools, size_t keep, struct op *op)
{
    struct trimmed trimmed = {0};
    cache_set_discard(pools->caches);
    if (pools->settings->flags & RMH_FIXED) {
        return trimmed;
    }
    while (retire(pools, keep, BATCH_POOLS, &trimmed, op)) {
    }
    shrink_rest(pools, keep, op);
    pool_list_reclaim(&pools->store->pools);
    return trimmed;
}
