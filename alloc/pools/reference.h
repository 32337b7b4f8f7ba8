/*
 * Pool references: what keeps a retired pool registered while peers have its key.
 *
 * One word of the pool counts its references and says whether it is retired. A reference is taken
 * only while it is not, so either the reference comes first and trim sees it, or the key is never
 * given out.
 *
 * A retired pool that has references lingers: it is unlisted and serves no allocation, but stays
 * mapped, registered and charged to the cap. Nobody waits for it. Whoever ends the last reference
 * releases it.
 */
#ifndef ALLOC_POOL_REFERENCE_H
#define ALLOC_POOL_REFERENCE_H

#include "alloc/pools/pools.h"

#define POOL_RETIRED (UINT64_C(1) << 63)

/* In the read section that found the pool. False if it is retired. A reference keeps the metadata
 * too.
 */
bool pool_ref_take(struct pool *pool);

/* Both return whether they released the pool. */
bool pool_ref_drop(struct pools *pools, struct pool *pool);
bool pool_ref_retire(struct pools *pools, struct pool *pool); /* sealed, discounted and unlisted */

static inline bool pool_is_retired(const struct pool *pool)
{
    return atom_load(&pool->references, SEQ_CST) & POOL_RETIRED;
}

#endif
