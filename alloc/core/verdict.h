/*
 * The verdict: the one answer to whether a request can be served. Every call describes what it
 * wants as a constant `struct need`. Calls differ only in what they may do about the answer.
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
    VERDICT_FULL,           /* proved: see "Full is proved" in docs/design.md */
    VERDICT_NEVER,          /* no heap with these settings could serve it */
    VERDICT_COUNT
};

/* Whether a caller that may grow the heap would go on to do so. */
static inline bool verdict_is_growth(enum verdict verdict)
{
    return verdict == VERDICT_CAN_GROW || verdict == VERDICT_CAN_RECYCLE;
}

/* What may be done to serve a need. */
enum {
    MAY_USE_HEADROOM = 1, /* as a last resort */
    MAY_FLUSH = 2,        /* empty the caller's own cache */
    MAY_DRAIN = 4,        /* empty every thread's cache */
    MAY_GROW = 8,         /* add pools; no last resort is then used while the heap can grow */
    MAY_RECYCLE = 16,     /* whoever grows the heap for it may release empty pools first */
    MAY_BACKLOG = 32,     /* if refused, leave it for rmh_maintain */
};

/* A deadline is one of these, or a time by sync_now() that rmh_stop_waiting also brings on. */
#define NO_WAITING UINT64_C(0)
#define NO_DEADLINE UINT64_MAX

struct terms {
    unsigned may;
    uint64_t deadline; /* for waiting on other threads */
};

/* The terms of an allocation with these public flags. */
static inline struct terms terms_for(const rmh_heap_t *heap, unsigned flags)
{
    unsigned may = MAY_DRAIN | MAY_RECYCLE | (flags & RMH_USE_HEADROOM ? MAY_USE_HEADROOM : 0);
    return flags & RMH_NO_WAIT || heap->settings.flags & RMH_MAINTAINED
               ? (struct terms){may | MAY_BACKLOG, NO_WAITING}
               : (struct terms){may | MAY_GROW, NO_DEADLINE};
}

static inline struct terms terms_without(struct terms terms, unsigned may)
{
    return (struct terms){terms.may & ~may, terms.deadline};
}

/* Room for `count` blocks at once. */
struct need {
    struct request request;
    size_t count; /* at least 1 */
    struct terms terms;
};

static inline struct need need_for(const rmh_heap_t *heap, size_t size, size_t alignment,
                                   size_t count, struct terms terms)
{
    return (struct need){request_for(&heap->store, size, alignment), count, terms};
}

static inline bool need_may(const struct need *need, unsigned may)
{
    return need->terms.may & may;
}

/* The least that new pools must have for that many of a need's blocks. */
static inline size_t need_bytes(const struct need *need, size_t blocks)
{
    size_t first = request_pool_bytes(&need->request);
    return need->count == 1 ? first : max_size(first, blocks * request_block_bytes(&need->request));
}

/* How many of a need's blocks that pool holds when it is empty. */
size_t need_blocks_in_pool(const struct need *need, const struct pool *pool);

/* The most bytes that the pools open to these terms may ever have. */
size_t verdict_most_bytes(const rmh_heap_t *heap, struct terms terms);

/* The most pools that the heap may ever have besides those of its headroom. */
size_t verdict_most_pools(const rmh_heap_t *heap);

/* Whether the heap is RMH_FIXED, or RMH_ADOPTED_ONLY and has a pool: it can hold what its pools
 * can. */
bool verdict_has_all_its_pools(const rmh_heap_t *heap);

/* Whether no freeing and no growth could serve the need. */
bool verdict_is_never(const rmh_heap_t *heap, const struct need *need);

/* The same need, without its size class if only the rounding to that class makes it impossible. */
struct need need_unrounded_if_never(const rmh_heap_t *heap, struct need need);

/* What the caller knows as it asks. */
enum {
    CACHES_DRAINED = 1,   /* as far as it may drain them */
    PROVIDER_REFUSED = 2, /* a pool for this need */
};

struct finding {
    enum verdict verdict;
    bool moved;     /* an in-flight section began or ended during the search */
    size_t missing; /* how many of the blocks the ordinary pools lack */
};

/*
 * Lock-free. With a NULL `batch` it changes nothing. Otherwise the need is for one block, and
 * VERDICT_FITS means that the block has been taken into `batch`.
 */
struct finding verdict_on(rmh_heap_t *heap, const struct need *need, unsigned known,
                          struct batch *batch, struct op *op);

/*
 * The verdict on one unaligned block of CLASS_NONE, where that is plain: it fits, and `*first` is
 * its first page; or the heap is full, and nothing is pending. In every other case it returns
 * VERDICT_MEMORY_MOVING, which here means only that the caller must ask verdict_on().
 */
enum verdict verdict_at_a_glance(rmh_heap_t *heap, size_t size, size_t *first, struct op *op);

/* Whether the provider has lately refused a pool that is no larger than this need's least. */
bool verdict_provider_has_refused(const rmh_heap_t *heap, const struct need *need);

#endif
