/*
 * Holds: what keeps a retired pool registered while peers have its key.
 *
 * One word of the pool counts its holds and says whether it is retired. A hold is taken only while
 * it is not, so either the hold comes first and trim sees it, or the key is never given out.
 *
 * A retired pool that is held lingers: it is unlisted and serves no allocation, but stays mapped,
 * registered and charged to the cap. Nobody waits for it. Whoever ends the last hold releases it.
 */
#ifndef ALLOC_HOLD_H
#define ALLOC_HOLD_H

#include "alloc/heap/heap.h"

#define HOLD_RETIRED (UINT64_C(1) << 63)

/* In the read section that found the pool. False if it is retired. A hold keeps the metadata too.
 */
bool hold_take(struct pool *pool);

/* Both return whether they released the pool, for the caller to give notice of room. */
bool hold_end(rmh_heap_t *heap, struct pool *pool);
bool hold_retire(rmh_heap_t *heap, struct pool *pool); /* sealed, discounted and unlisted */

static inline bool hold_is_retired(const struct pool *pool)
{
    return atom_load(&pool->holds, SEQ_CST) & HOLD_RETIRED;
}

#endif
