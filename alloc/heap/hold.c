#include "alloc/heap/hold.h"

#include "alloc/heap/cap.h"
#include "alloc/heap/growth.h"

static void release(rmh_heap_t *heap, struct pool *pool)
{
    growth_deregister(heap, pool);
    cap_refund(heap, pool->region.length);
    pool_list_retire(&heap->store.pools, pool);
}

bool hold_take(struct pool *pool)
{
    uint64_t holds = atom_load(&pool->holds, RELAXED);
    while (!(holds & HOLD_RETIRED)) {
        if (atom_cas(&pool->holds, &holds, holds + 1)) {
            return true;
        }
    }
    return false;
}

bool hold_end(rmh_heap_t *heap, struct pool *pool)
{
    if (atom_sub(&pool->holds, UINT64_C(1)) != HOLD_RETIRED + 1) {
        return false;
    }
    cap_unsettle(heap, pool->region.length);
    atom_sub(&heap->growth.lingering_bytes, pool->region.length);
    release(heap, pool);
    return true;
}

bool hold_retire(rmh_heap_t *heap, struct pool *pool)
{
    /* With a hold of our own, so that no peer releases the pool before it counts as lingering. */
    if (atom_add(&pool->holds, HOLD_RETIRED + 1) == 0) {
        release(heap, pool);
        return true;
    }
    atom_add(&heap->growth.lingering_bytes, pool->region.length);
    cap_settle(heap, pool->region.length);
    /* After the mark, so whoever sees this count also sees that the pool is retired. */
    atom_add(&heap->audience.retirements, 1);
    return hold_end(heap, pool);
}
