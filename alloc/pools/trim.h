/*
 * Trim: giving empty pools back.
 *
 * A pool is sealed by taking its one hole, like any other. From then on no allocation can
 * succeed in it, so it is unlisted at once, and deregistered unless peers hold it (reference.h).
 * Only its metadata waits for readers.
 */
#ifndef ALLOC_TRIM_H
#define ALLOC_TRIM_H

#include "alloc/pools/cap.h"

struct trimmed {
    size_t bytes;   /* of the pools unlisted */
    bool made_room; /* under the cap: one of them was deregistered too */
};

/* Retires empty pools while `keep` bytes remain registered. */
struct trimmed trim_pools(struct pools *pools, size_t keep, struct op *op);

/* What trim_pools() could retire now. */
struct amount trim_empty_pools(struct pools *pools);

/* Retires as few of them as it takes for the caps to allow a pool of `bytes`, or else all. */
void trim_to_fit(struct pools *pools, size_t bytes, struct op *op);

#endif
