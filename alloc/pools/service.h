/*
 * Service: taking a pool out of service, and back. A pool that does not serve hands out no block,
 * its freed blocks are not cached, and no search counts its room.
 *
 * A sweep moves its holes to a set that no search reads, and parks its slabs. What the sweep misses
 * is caught by the others: a give that overlaps the change moves its hole afterwards, and whoever
 * takes from the store checks the pool.
 *
 * A cached call checks nothing. So the pool is *settled*: while every cache is drained and held
 * shut, each live block gets a state that sends its free to the store.
 */
#ifndef ALLOC_SERVICE_H
#define ALLOC_SERVICE_H

#include "alloc/pools/pools.h"

/*
 * Changes a pool's service, and moves its free memory. False if it was not `from`, or if the pool
 * is not published yet. Needs the read section that found the pool, and ends the op's in-flight
 * section. Leaving service may wait DRAIN_TIMEOUT for other threads' calls; coming back is
 * lock-free.
 */
bool pool_set_service(struct pools *pools, struct pool *pool, enum service from, enum service to,
                      struct op *op);

/*
 * Settles a pool that does not serve, unless that is done. If a thread stands still in a cached
 * call for DRAIN_TIMEOUT, the pool stays unsettled: caches can then reuse that thread's block until
 * the next call of this. Needs a read section.
 */
void pool_settle(struct pools *pools, struct pool *pool, struct op *op);

/* Needs a read section. */
bool pool_has_live_block(const struct store *store, const struct pool *pool);

/* The pages in no hole, in time that depends on that pool alone. Needs a read section. */
size_t pool_used_pages(const struct store *store, const struct pool *pool);

#endif
