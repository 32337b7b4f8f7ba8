/* rmh_drain_pool: taking one pool out of service for good, and saying how far it is from gone. */
#include "alloc/capacity/wait.h"
#include "alloc/core/notice.h"
#include "alloc/core/slow.h"
#include "alloc/pools/service.h"
#include "alloc/pools/trim.h"

#include <unistd.h>

static struct pool *find(const rmh_heap_t *heap, uint64_t id)
{
    expects(id != 0);
    const struct pool *pool = pool_list_after(&heap->store.pools, id - 1);
    return pool && pool->region.id == id ? (struct pool *)pool : NULL;
}

static rmh_status_t fail_for_now(uint64_t id)
{
    return fail(
        RMH_ERR_AGAIN,
        "pool {count} has no live block, but is not gone: a peer has yet to acknowledge its "
        "retirement, or another thread is at work on it; send the news, and try again",
        id);
}

/* RMH_OK if the pool is now draining, and has no live block. */
static rmh_status_t withdraw(struct slow *slow, struct pool *pool)
{
    rmh_heap_t *heap = slow->heap;
    uint64_t id = pool->region.id;
    if (pool->kind == POOL_HEADROOM) {
        return fail(RMH_ERR_INVALID, "cannot drain pool {count}: it is the heap's headroom", id);
    }
    if (!atom_load(&pool->published, SEQ_CST)) {
        return fail_for_now(id);
    }
    for (enum service from; (from = pool_service(pool)) != POOL_DRAINING;) {
        pool_set_service(&heap->pools, pool, from, POOL_DRAINING, &slow->op);
    }
    pool_settle(&heap->pools, pool, &slow->op);
    if (pool_has_live_block(&heap->store, pool)) {
        return fail(RMH_ERR_BUSY,
                    "pool {count} is draining, and has live blocks: free or move them, and try "
                    "again; rmh_walk_pool visits them",
                    id);
    }
    if (!store_pool_is_empty(pool)) {
        cache_set_drain(&heap->caches, slow->cache, 0, &slow->op);
    }
    return RMH_OK;
}

static rmh_status_t drain(struct slow *slow, uint64_t id)
{
    rmh_heap_t *heap = slow->heap;
    struct pools *pools = &heap->pools;
    /* If the counts are equal when read in this order, every pool that has an id has been listed.
     */
    uint64_t publications = atom_load(&pools->publications, SEQ_CST);
    uint64_t last_id = atom_load(&pools->last_pool_id, SEQ_CST);
    if (id - 1 >= last_id) {
        return fail(RMH_ERR_NOT_FOUND, "cannot drain pool {count}: the heap never had that id", id);
    }
    sync_read_begin();
    struct pool *pool = find(heap, id);
    rmh_status_t status = pool ? withdraw(slow, pool) : RMH_OK;
    sync_read_end();
    if (status != RMH_OK) {
        return status;
    }
    bool is_listed = pool || publications != last_id;
    if (pool) {
        if (trim_draining(pools, &slow->op).made_room) {
            notice_count_growth(heap);
        }
        sync_read_begin();
        is_listed = find(heap, id) != NULL;
        sync_read_end();
    }
    /* In this order, since a pool counts as leaving before it is unlisted. */
    return is_listed || trim_is_leaving(pools, id) ? fail_for_now(id) : RMH_OK;
}

rmh_status_t rmh_drain_pool(rmh_heap_t *heap, uint64_t pool_id)
{
    if (!heap) {
        return fail_null("rmh_drain_pool", "heap");
    }
    if (heap->settings.flags & RMH_FIXED) {
        return fail(RMH_ERR_INVALID, "cannot drain a pool of an RMH_FIXED heap: create it without "
                                     "that flag, and with initial_bytes equal to max_bytes");
    }
    if (heap->process != getpid()) {
        return fail(RMH_ERR_UNSUPPORTED, "cannot drain a pool in a forked child, which cannot undo "
                                         "its parent's registration: drain it in the parent");
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    rmh_status_t status = drain(&slow, pool_id);
    if (status == RMH_OK && heap->settings.flags & RMH_ADOPTED_ONLY) {
        /* A wait must fail if only that range could have held its block. */
        sync_lock();
        wait_wake_all(heap);
        sync_unlock();
    }
    return slow_end(&slow, status);
}
