/*
 * Growth: adding pools without a lock.
 *
 * A thread takes a permit, charges the cap, registers, publishes the pool and returns the permit.
 * At most two permits are out, so a burst of threads cannot stampede, and one stalled registration
 * does not stop the others. Threads that the listed pools can serve never come here.
 */
#ifndef ALLOC_GROWTH_H
#define ALLOC_GROWTH_H

#include "alloc/pools/pools.h"

/* How long a thread waits for others' registrations before it gives up with RMH_ERR_AGAIN. */
#define GROWTH_TIMEOUT (5 * SECOND)

/* Returns whether it got a permit. The second goes only to a thread that has waited a while. */
bool growth_take_permit(struct pools *pools, const struct backoff *wait, struct op *op);
void growth_return_permit(struct pools *pools);

/*
 * Registers a pool of `wanted` bytes, or as few as `least` if limits or the provider demand. Only
 * the address map knows it until growth_publish(). RMH_OK with a NULL pool: the cap has no room.
 */
rmh_status_t growth_register(struct pools *pools, size_t least, size_t wanted, struct pool **pool,
                             struct op *op);

/* Lists a registered pool, for all threads to use. `request` and `batch`: see store_add(). */
void growth_publish(struct pools *pools, struct pool *pool, const struct request *request,
                    struct batch *batch, struct op *op);

/* The smallest pool that the provider has lately refused, or 0 bytes if it may have recovered. */
struct refusal {
    size_t bytes;
    rmh_status_t status;
};

struct refusal growth_refusal(const struct pools *pools);

/*
 * Has this thread's crew register up to `count` pools of `length`, and publishes them from this
 * thread. They are alike, so it does not matter which comes first, or which are refused. It stops
 * at the caps or a failure, and adds none without a crew: the caller adds the rest one by one.
 */
rmh_status_t growth_add_alike(struct pools *pools, size_t count, size_t length, enum pool_kind kind,
                              size_t *added, struct op *op);

/* Adds at least `bytes` of pools to a heap that is being created. */
rmh_status_t growth_start(struct pools *pools, size_t bytes, enum pool_kind kind);

/* Charges, registers if `kind` says so, and publishes a range that the caller owns. */
rmh_status_t growth_adopt(struct pools *pools, const rmh_region_t *region, enum pool_kind kind,
                          struct op *op);

/* Runs the event callback, if there is one. The thread's last error survives it. */
void growth_tell(const struct pools *pools, rmh_event_t event, const rmh_region_t *region);

/* Gives a discounted and unlisted pool back to its registrations and its provider. */
void growth_deregister(struct pools *pools, struct pool *pool);

#endif
