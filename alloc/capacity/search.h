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
    size_t first; /* the page at which the request would go, or 0 for a slab's block by itself */
};

struct priced {
    struct run run;
    struct price price;
};

enum {
    FIRST_SPANS = 16
};

/* Multiples of this are spread evenly over the words. */
#define SCATTER UINT64_C(0x9e3779b97f4a7c15)

struct search {
    rmh_heap_t *heap;
    struct request request;
    rmh_cost_fn *cost; /* or NULL */
    void *context;
    /* For a caller that will gather the window: memory that other threads hold is in the way. */
    bool is_exclusive;
    bool minds_claims; /* which are rare, so a caller sets this only once it has met one */
    bool gives_up;     /* it looks no further than it must, once it is disturbed */
    size_t floor;      /* no window starts before this page */

    bool found;
    struct window best;
    bool has_windows; /* some pool is long enough, whatever is in it */
    bool disturbed;   /* a window was passed over only because another thread was at work there */
    bool out_of_memory;

    /* The spans in the window, in the order of their addresses. */
    struct priced *spans;
    size_t first, end, capacity;

    /* A hash set of the victims that have stayed. At most half of its slots are in use. */
    uint64_t *stays;
    size_t stay_count, stay_slots;

    struct priced first_spans[FIRST_SPANS]; /* last, since it is not zeroed */
};

/* Needs a read section, or a page of the pool. */
bool may_evict_from(const struct pool *pool);

/* Moves a list to memory of twice its size, or returns NULL. `first` is not on the C heap. */
void *list_doubled(void *list, const void *first, size_t bytes);

void search_init(struct search *search, rmh_heap_t *heap, const rmh_eviction_t *request);

/* What the caller says that a block costs. */
uint64_t search_cost(const struct search *search, const rmh_victim_t *victim);

/* Returns whether the block is live. If so, it is described and has a cost. */
bool search_appraise(struct search *search, struct span span, size_t index, rmh_victim_t *victim,
                     uint64_t *cost);

/* From now on that victim costs RMH_KEEP. */
void search_note_stay(struct search *search, const rmh_victim_t *victim);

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
