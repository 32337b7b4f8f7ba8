/*
 * Trim: giving empty pools back, as soon as no peer has their keys.
 *
 * A pool is sealed by taking its one hole, like any other hole. From then on no allocation can
 * succeed in it, so it is unlisted and retired at once. Only its metadata waits for readers.
 *
 * One word of the pool counts its references and says whether it is retired. A reference is taken
 * only before it is retired, so either trim sees the reference, or the key is never given out. A
 * retired pool that has references lingers: it stays mapped, registered and charged to the cap.
 * Nobody waits for it. Whoever drops the last reference releases it.
 */
#ifndef ALLOC_TRIM_H
#define ALLOC_TRIM_H

#include "alloc/pools/cap.h"

#define POOL_RETIRED (UINT64_C(1) << 63)

/*
 * Takes a reference, which keeps the pool registered and its metadata alive. Call it in the read
 * section that found the pool. False if the pool is retired.
 */
bool pool_ref_take(struct pool *pool);

/* Returns whether it released the pool. */
bool pool_ref_drop(struct pools *pools, struct pool *pool);

static inline bool pool_is_retired(const struct pool *pool)
{
    return atom_load(&pool->references, SEQ_CST) & POOL_RETIRED;
}

struct trimmed {
    size_t bytes;   /* of the pools unlisted */
    bool made_room; /* under the cap: one of them was deregistered too */
};

/* Retires the empty pools that drain, and other empty ones while `keep` bytes remain registered,
 * and rests others (shrink.h). */
struct trimmed trim_pools(struct pools *pools, size_t keep, struct op *op);

/* Retires only the empty pools that drain, and settles the others that do. */
struct trimmed trim_draining(struct pools *pools, struct op *op);

/* Whether a pool that is no longer listed has yet to be released. */
bool trim_is_leaving(const struct pools *pools, uint64_t id);

/* What trim_pools() could retire now. */
struct amount trim_empty_pools(struct pools *pools);

/* Retires empty pools until the caps allow a new one of `bytes`, or none is left. */
void trim_to_fit(struct pools *pools, size_t bytes, struct op *op);

#endif
