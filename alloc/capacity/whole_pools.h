/* Eviction for a request that no pool can make room for: emptying pools, for recycling to trade. */
#ifndef ALLOC_WHOLE_POOLS_H
#define ALLOC_WHOLE_POOLS_H

#include "alloc/capacity/search.h"

struct candidate {
    struct area area;
    bool is_near; /* it contains the address to start from */
    struct price price;
};

/*
 * Moves the pools to empty to the front, and returns how many they are, or 0 if none will do. It
 * sets `has_places` if emptying them all would. `at_provider`: it refuses, whatever the caps allow.
 */
size_t whole_pools_choose(struct search *search, struct candidate *pools, size_t count,
                          bool at_provider);

#endif
