/*
 * The search for a window: blocks that lie together, and leave room for a request once they go.
 *
 * Only live blocks count. Everything else is free, or will be by the time of the allocation. The
 * search reads nothing but the map and the index, so it needs no read section, and the cost
 * function may do as it likes. In return, whatever it finds may be stale.
 */
#ifndef ALLOC_SEARCH_H
#define ALLOC_SEARCH_H

#include "alloc/core/heap.h"

/* Of two equal costs, the one for fewer bytes is the cheaper. */
struct price {
    __uint128_t cost;
    size_t bytes;
};

static inline struct price price_sum(struct price a, struct price b)
{
    return (struct price){a.cost + b.cost, a.bytes + b.bytes};
}

static inline bool price_is_lower(struct price a, struct price b)
{
    return a.cost != b.cost ? a.cost < b.cost : a.bytes < b.bytes;
}

/* A copy of what a search needs of a pool, which may go meanwhile. */
struct area {
    struct run pages;
    enum pool_kind kind;
};

/* The live blocks that start from `from` to just before `to`. */
struct window {
    uintptr_t from;
    uintptr_t to;
    struct price price;
};

struct search {
    rmh_heap_t *heap;
    struct request request;
    rmh_cost_fn *cost; /* or NULL */
    void *context;

    bool found;
    struct window best;
    bool has_windows; /* some pool is long enough, whatever is in it */
    bool disturbed;   /* a block changed while it was appraised, so its window was passed over */
    bool out_of_memory;

    /* The spans in the window, in the order of their addresses. */
    struct priced *spans;
    size_t first, end, capacity;
};

/* Looks at the windows that have a page within `reach` of `address`, or with 0, that contain it. */
void search_around(struct search *search, struct area area, uintptr_t address, size_t reach);

struct candidate {
    struct area area;
    bool is_near; /* it contains the address to start from */
    struct price price;
};

/*
 * For a request that no pool can make room for: chooses pools to empty, for recycling to trade.
 * Moves the pools to empty to the front, and returns how many they are, or 0 if none will do. It
 * sets `has_windows` if emptying them all would. `at_provider`: the provider refuses, whatever the
 * caps allow.
 */
size_t search_whole_pools(struct search *search, struct candidate *pools, size_t count,
                          bool at_provider);

struct victims {
    rmh_victim_t *list;
    size_t capacity;
    size_t count;
};

/* Adds the blocks of a window as they are now, while there is capacity. False if one must stay. */
bool search_name(struct search *search, struct window window, struct victims *victims);

void search_end(struct search *search);

#endif
