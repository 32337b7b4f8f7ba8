/*
 * Trim: giving empty pools back.
 *
 * A pool is sealed by claiming all of its pages, like any other run. From then on no allocation can
 * succeed in it, so it is unlisted at once, and deregistered unless peers hold it (hold.h). Only
 * its metadata waits for readers.
 */
#ifndef ALLOC_TRIM_H
#define ALLOC_TRIM_H

#include "alloc/heap/heap.h"

static inline bool trim_could_take(const rmh_heap_t *heap, const struct pool *pool)
{
    return pool->kind == POOL_ORDINARY && store_pool_is_empty(&heap->store, pool) &&
           atom_load(&pool->published, SEQ_CST);
}

struct trimmed {
    size_t bytes;   /* of the pools unlisted */
    bool made_room; /* under the cap: one of them was deregistered too */
};

/* Retires empty pools while `keep` bytes remain registered. */
struct trimmed trim_pools(rmh_heap_t *heap, size_t keep, struct call *call);

/* Whether releasing the empty pools would let the cap allow a new one of `bytes`. */
bool trim_could_fit(rmh_heap_t *heap, size_t bytes);

/* Releases as few of them as that takes, or else all. Returns whether it retired any. */
bool trim_to_fit(rmh_heap_t *heap, size_t bytes, struct call *call);

#endif
