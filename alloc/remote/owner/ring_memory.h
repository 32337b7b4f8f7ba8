/*
 * Ring memory: a registered region for one peer's ring, to which a late free does no harm.
 *
 * It is cut from the ring space (ring_space.h) if the provider can register given addresses, as the
 * library's own can. Any other provider chooses the address, and could do anything with it after a
 * release. So its regions are kept until the heap ends: each rests, and then serves another peer.
 */
#ifndef ALLOC_RING_MEMORY_H
#define ALLOC_RING_MEMORY_H

#include "alloc/core/heap.h"
#include "alloc/remote/owner/ring_space.h"

struct ring_memory {
    rmh_region_t region;
    rmh_provider_t provider;
    struct fork_watch fork;
    struct ring_cut cut;      /* zeroed if the provider chose the address */
    struct ring_memory *next; /* among the heap's resting regions */
};

/* The region has at least `bytes` zeroed bytes that the CPU can use, and no registrations. */
rmh_status_t ring_memory_open(rmh_heap_t *heap, size_t bytes, struct ring_memory **opened);
void ring_memory_close(rmh_heap_t *heap, struct ring_memory *memory);

/* For the end of the heap, when every ring is closed. */
void ring_memory_release_resting(rmh_heap_t *heap);

#endif
