/*
 * The cap: what counts against max_bytes and max_pools.
 *
 * A pool is charged from before it is registered until after it is released, so no new pool takes
 * the heap over its cap. It is settled while it is listed or lingers. Charged but not settled, it
 * is on its way in or out, and the heap cannot yet be called full.
 */
#ifndef ALLOC_CAP_H
#define ALLOC_CAP_H

#include "alloc/pools/pools.h"

enum outlook {
    OUTLOOK_ROOM,    /* the caps allow the pool */
    OUTLOOK_PENDING, /* they do not, but a pool is on its way in or out */
    OUTLOOK_CAPPED,  /* they do not, and every pool that they count is listed or lingers */
};

/* Whether the caps allow a new pool of `bytes`. */
enum outlook cap_outlook(const struct pools *pools, size_t bytes);

/* Some pools, and their bytes. */
struct amount {
    size_t bytes;
    size_t pools;
};

static inline struct amount amount_sum(struct amount a, struct amount b)
{
    return (struct amount){a.bytes + b.bytes, a.pools + b.pools};
}

static inline struct amount cap_lingering(const struct pools *pools)
{
    return (struct amount){atom_load(&pools->lingering_bytes, SEQ_CST),
                           atom_load(&pools->lingering_pools, SEQ_CST)};
}

/* Once `released` has gone: what max_bytes has room for, and whether both caps allow a pool. */
size_t cap_bytes_left(const struct pools *pools, size_t released);
bool cap_would_allow(const struct pools *pools, size_t bytes, struct amount released);

/* Charges one pool to max_pools. Returns how many were left, this one included, or 0. */
size_t cap_charge_pool(struct pools *pools);

/*
 * Charges `wanted`, or all that is left if less than `tail` would remain. Returns that, or 0 if it
 * is under `least`.
 */
size_t cap_charge_bytes(struct pools *pools, size_t least, size_t wanted, size_t unit, size_t tail);

/* These two start and stop counting a charged pool as settled. */
void cap_settle(struct pools *pools, size_t length);
void cap_unsettle(struct pools *pools, size_t length);

/* Starts a listed pool on its way out, unless fewer than `keep` bytes would remain. */
bool cap_discount(struct pools *pools, size_t length, size_t keep);

/* Gives back part of a pool's bytes. */
void cap_refund_bytes(struct pools *pools, size_t bytes);

/* Gives back the last `length` of a pool's bytes, and its charge to max_pools. */
void cap_refund(struct pools *pools, size_t length);

#endif
