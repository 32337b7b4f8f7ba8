/*
 * The verdict: the one answer to whether a request can be served. Allocation, batches, rmh_fits,
 * rmh_reserve, rmh_maintain and the notice of room all ask it here, and differ only in what they do
 * about the answer.
 */
#ifndef ALLOC_VERDICT_H
#define ALLOC_VERDICT_H

#include "alloc/core/heap.h"

enum verdict {
    VERDICT_FITS,
    VERDICT_NEEDS_DRAIN,    /* caches may hold what it needs, and it cannot simply grow */
    VERDICT_CAN_GROW,       /* the caps allow the pools that it needs */
    VERDICT_CAN_RECYCLE,    /* they, or the provider, might once the empty pools are released */
    VERDICT_POOL_PENDING,   /* a pool is on its way in or out */
    VERDICT_PEER_PENDING,   /* retired pools would make room, and wait for peers */
    VERDICT_MEMORY_MOVING,  /* other threads keep the search from proving anything */
    VERDICT_PROVIDER_LIMIT, /* the caps allow growth, and the provider refuses it */
    VERDICT_FULL,           /* proved: see base/op.h */
    VERDICT_NEVER,          /* no heap with these settings could serve it */
};

/* Whether a caller that may grow the heap would go on to do so. */
static inline bool verdict_is_growth(enum verdict verdict)
{
    return verdict == VERDICT_CAN_GROW || verdict == VERDICT_CAN_RECYCLE;
}

struct need {
    struct request request;
    size_t count;        /* of such blocks, at least 1 */
    struct batch *batch; /* where to put a single block, or NULL only to look */
    bool headroom;       /* may be used as a last resort */
    bool may_grow;       /* so no last resort is used while the heap can */
    bool drained;        /* the caller has done what it may about caches */
    bool keeps_pools;    /* it may not recycle, since the empty pools were made for another */
    bool optional;       /* worth growing for, but not draining or recycling */
    bool refused;        /* by the provider */

    /* What the last verdict found. */
    size_t missing; /* of the blocks */
    bool moved;     /* an in-flight section began or ended during its search */
};

static inline struct need need_for(const rmh_heap_t *heap, size_t size, size_t alignment,
                                   size_t count)
{
    return (struct need){.request = request_for(&heap->store, size, alignment), .count = count};
}

/* The least that new pools must have for that many of a need's blocks. */
static inline size_t need_bytes(const struct need *need, size_t blocks)
{
    size_t first = request_pool_bytes(&need->request);
    return need->count == 1 ? first : max_size(first, blocks * request_block_bytes(&need->request));
}

/* The part of a verdict that depends only on the settings. */
bool verdict_is_never(const rmh_heap_t *heap, const struct need *need);

/* The same for blocks that need not be rounded to a class. It takes the class away if that helps.
 */
bool verdict_is_never_unrounded(const rmh_heap_t *heap, struct need *need);

/* Lock-free. It changes nothing, except that with a `batch`, VERDICT_FITS has taken the block. */
enum verdict verdict_on(rmh_heap_t *heap, struct need *need, struct op *op);

/*
 * The verdict on one unaligned block of CLASS_NONE, where that is plain: it fits, and `*first` is
 * its first page; or the heap is full, and nothing is pending. Otherwise VERDICT_MEMORY_MOVING.
 */
enum verdict verdict_at_a_glance(rmh_heap_t *heap, size_t size, size_t *first, struct op *op);

/* Whether the provider has lately refused a pool that is no larger than this need's least. */
bool verdict_provider_has_refused(const rmh_heap_t *heap, const struct need *need);

#endif
