/* Growth policy: how large the next pool should be, and when to drain caches instead. */
#ifndef ALLOC_POLICY_H
#define ALLOC_POLICY_H

#include "alloc/pools/pools.h"

/* The size that the next pool should have, if it is for blocks of `block_bytes`. */
size_t policy_increment(const struct pools *pools, size_t block_bytes);

/*
 * Like policy_increment(), for an allocation that has a permit. It is smaller if blocks have come
 * back since the last growth: the heap is then probably near its peak, and would not use it all.
 */
size_t policy_increment_on_demand(struct pools *pools, size_t block_bytes);

/*
 * The smallest next pool with which `count` more can reach max_bytes, the last taking the rest. It
 * is at least the heap's step.
 */
size_t policy_share(const struct pools *pools, size_t count);

/*
 * If a new pool would leave less than this under the cap, it takes the rest too. So a heap at its
 * cap has one long pool. Returns 0 if the heap has such a pool already.
 */
size_t policy_last_pool(const struct pools *pools);

/* Records that the provider granted `length`, just after it refused `refused` if that is not 0. */
void policy_note_granted(struct pools *pools, size_t length, size_t refused);

/*
 * The longest pool worth asking for, if the provider seems to limit one registration, or SIZE_MAX.
 * The guess expires, since a passing shortage looks the same. Under max_pools there is none.
 */
size_t policy_call_limit(const struct pools *pools);

/*
 * Whether the caches must be drained before the heap grows. The test is against the most that was
 * seen in use: one against today's use would drain again and again under a load that ebbs and
 * flows.
 */
bool policy_drain_first(struct pools *pools);

/* Resets the peaks that a retired pool of `length` bytes may have made untrue. */
void policy_forget(struct pools *pools, size_t length);

#endif
