#include "alloc/pools/reference.h"

#include "alloc/pools/cap.h"
#include "alloc/pools/growth.h"

static void release(struct pools *pools, struct pool *pool)
{
    growth_deregister(pools, pool);
    cap_refund(pools, pool->region.length);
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
    if (atom_sub(&pool->references, UINT64_C(1)) != POOL_RETIRED + 1) {
        return false;
    }
    cap_unsettle(pools, pool->region.length);
    atom_sub(&pools->lingering_bytes, pool->region.length);
    atom_sub(&pools->lingering_pools, UINT64_C(1));
    release(pools, pool);
    return true;
}

bool pool_ref_retire(struct pools *pools, struct pool *pool)
{
    /* With a reference of our own, so that no peer releases the pool before it counts as lingering.
     */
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
