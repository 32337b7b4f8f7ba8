/* The owner's state for all its peers. A heap has none until the first is added. */
#ifndef ALLOC_OWNER_H
#define ALLOC_OWNER_H

#include "alloc/core/heap.h"

struct owner_state {
    struct extension extension; /* first, so that the heap's pointer leads here */
    _Atomic(struct lender *) lenders;
    atom_u64 rings; /* how many have been made; it gives each its salt */
    /* These three are under sync_lock(). */
    uint64_t last_peer_id;
    struct rmh_peer *peers;
    struct ring_memory *resting; /* closed rings that await reuse, the latest first */
};

static inline struct owner_state *owner_of(const rmh_heap_t *heap)
{
    return (struct owner_state *)heap_extension(heap);
}

/* Gives the heap this state, unless it has it. */
rmh_status_t owner_open(rmh_heap_t *heap);

#endif
