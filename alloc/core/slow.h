/*
 * The one way in and out of every call that a cache does not serve.
 *
 * The way out ends the in-flight section, puts back the last error if the call has recovered from
 * one, and only then gives the notice of room. Code in between need not see to any of these.
 *
 * A call is *long* if it may recover from a failure, or run the user's code or other slow calls.
 * The calls inside it leave the notice to its end. Only a long call collects what peers have freed.
 */
#ifndef ALLOC_SLOW_H
#define ALLOC_SLOW_H

#include "alloc/base/error.h"
#include "alloc/core/heap.h"

/* The long calls on one heap that a thread is inside. Fibers may end them in any order. */
struct nesting {
    const rmh_heap_t *heap;
    unsigned calls;
};

struct slow {
    struct op op;
    rmh_heap_t *heap;
    struct cache *cache; /* the caller's, or NULL */
    bool is_long;
    struct nesting *nesting; /* these two are set only in a long call */
    struct failure earlier;
};

ALWAYS_INLINE void slow_begin(struct slow *slow, rmh_heap_t *heap, struct cache *cache)
{
    slow->op = cache_set_op(&heap->caches, cache);
    slow->heap = heap;
    slow->cache = cache;
    slow->is_long = false;
}

/* Both make a call long. slow_collect() also takes in peers' frees, and returns their number. */
void slow_lengthen(struct slow *slow);
size_t slow_collect(struct slow *slow, struct cache *into);

/* Begins a long call for the calling thread, and collects. */
void slow_begin_long(struct slow *slow, rmh_heap_t *heap);

void slow_end_long(struct slow *slow, rmh_status_t status);
void slow_end_with_notice(rmh_heap_t *heap, struct cache *cache);

/* Returns `status`. */
ALWAYS_INLINE rmh_status_t slow_end(struct slow *slow, rmh_status_t status)
{
    rmh_heap_t *heap = slow->heap;
    expects(!slow->op.in_cache);
    in_flight_end(&slow->op);
    if (unlikely(slow->is_long)) {
        slow_end_long(slow, status);
    }
    cache_set_user_fence(&heap->caches); /* Pairs with the fence in publish() in notice.c. */
    if (unlikely(atom_load(&heap->notices.pending, SEQ_CST) != 0)) {
        slow_end_with_notice(heap, slow->cache);
    }
    return status;
}

#endif
