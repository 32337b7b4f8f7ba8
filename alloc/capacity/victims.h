/* The hunt for victims across the pools, which rmh_find_victims and rmh_alloc_evicting share. */
#ifndef ALLOC_VICTIMS_H
#define ALLOC_VICTIMS_H

#include "alloc/capacity/search.h"
#include "alloc/core/verdict.h"

struct hunt {
    struct search search;
    uintptr_t near; /* 0 unless it is in a pool */
    bool at_provider;
    struct victims victims;
};

void hunt_init(struct hunt *hunt, rmh_heap_t *heap, const rmh_eviction_t *request);

/* The verdict that an allocation would act on, once it had drained the caches. */
enum verdict hunt_ask(struct hunt *hunt, const struct need *need);

/* These two look for a window from `near` outwards, or from `hand` onwards, in all the pools. */
void hunt_near(struct hunt *hunt, uintptr_t near);
void hunt_onwards(struct hunt *hunt, uintptr_t hand);

/* The address that lies that many 2^64ths of the way through the pools. */
uintptr_t hunt_start(const rmh_heap_t *heap, uint64_t fraction);

/*
 * After a hunt without a window: names the blocks of pools to recycle, or else says why there is no
 * room. RMH_ERR_AGAIN, without a sentence, if other threads were in the way.
 */
rmh_status_t hunt_whole_pools(struct hunt *hunt);

rmh_status_t hunt_fail_for_memory(void);

#endif
