/* Growth policy: how large the next pool should be, and when to drain caches instead. */
#ifndef ALLOC_POLICY_H
#define ALLOC_POLICY_H

#include "alloc/pools/pools.h"

/* The size that the next pool should have, if it is for blocks of `block_bytes`. */
size_t policy_increment(const struct pools *pools, size_t block_bytes);

/*
 * The same, for an allocation that has a permit. A heap that must grow although blocks are coming
 * back is probably near its peak, where most of a full increment would never be used.
 */
size_t policy_increment_on_demand(struct pools *pools, size_t block_bytes);

/* The smallest next pool with which `count` more can reach max_bytes, the last taking the rest. */
size_t policy_share(const struct pools *pools, size_t count);

/* The least that a new pool may leave under the cap, so that one pool is long enough for anything
 * usual. */
size_t policy_last_pool(const struct pools *pools);

/*
 * Whether the caches must be drained before the heap grows. The test is against the most that was
 * seen in use: one against today's use would drain again and again under a load that ebbs and
 * flows.
 */
bool policy_drain_first(struct pools *pools);

/* Forgets what a pool that has left the heap may have outdated. */
void policy_forget(struct pools *pools, size_t length);

#endif
