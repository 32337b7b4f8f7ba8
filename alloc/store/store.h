/*
 * The store: the memory that all threads share, in holes and slabs. Every function is lock-free.
 *
 * Holes and slabs are indexed across all pools, so no search walks the pools. A shard's shortest
 * hole that will do is used first, which leaves empty pools for last, and lets those with few
 * blocks drain.
 */
#ifndef ALLOC_STORE_H
#define ALLOC_STORE_H

#include "alloc/store/holes.h"
#include "alloc/store/pool_list.h"
#include "alloc/store/slab.h"

/* The free memory of the ordinary pools, or of the headroom's. */
struct arena {
    struct holes holes;
    struct slabs slabs;
};

struct store {
    struct arena ordinary;
    struct arena headroom;
    struct holes parked;
    struct pool_list pools;
    atom_u64 pages; /* of all pools, each rounded up to an even number */
    struct shards shards;
    struct map map;
};

struct request {
    const struct classes *classes;
    size_t size;      /* at least 1 */
    size_t alignment; /* a power of two */
    unsigned size_class;
    size_t slab_blocks; /* how many a new slab should hold, room permitting */
    size_t keep;        /* the most blocks to take, at least 1 */
};

/* Sets up a zeroed store. The other arguments are those of classes_init(). */
void store_init(struct store *store, size_t class_bytes_max, const size_t *exact_sizes);
void store_destroy(struct store *store);

/* The store's metadata that is in memory, not counting the struct itself. */
size_t store_resident_bytes(const struct store *store);

static inline struct arena *store_arena(const struct store *store, enum pool_kind kind)
{
    return (struct arena *)(kind == POOL_HEADROOM ? &store->headroom : &store->ordinary);
}

static inline const struct classes *arena_classes(const struct arena *arena)
{
    return &arena->holes.map->classes;
}

/* A request for one block. The size is at most BLOCK_MAX. */
static inline struct request request_for(const struct store *store, size_t size, size_t alignment)
{
    const struct classes *classes = &store->map.classes;
    struct request request = {classes, max_size(size, 1), max_size(alignment, 1), CLASS_NONE, 1, 1};
    if (request.size <= classes->bytes_max && request.alignment <= PAGE_BYTES) {
        size_t rounded = ((request.size - 1) | (request.alignment - 1)) + 1;
        request.size_class =
            (unsigned)class_aligned(classes, class_of_size(classes, rounded), request.alignment);
    }
    return request;
}

static inline bool request_has_slabs(const struct request *request)
{
    return class_has_slabs(request->classes, request->size_class);
}

/* Whether a slab's block of that size would do, if only as a last resort. */
static inline bool request_takes_slab_block(const struct request *request, size_t size)
{
    return size % PAGE_BYTES != 0 && size >= request->size &&
           (size & (request->alignment - 1)) == 0;
}

static inline size_t request_pages(const struct request *request)
{
    return (request->size - 1) / PAGE_BYTES + 1;
}

/* The smallest pool that is sure to satisfy a request, wherever it is mapped. */
static inline size_t request_pool_bytes(const struct request *request)
{
    return (request_pages(request) - 1) * PAGE_BYTES + max_size(request->alignment, PAGE_BYTES);
}

/* What each of many such blocks takes of a pool. */
size_t request_block_bytes(const struct request *request);

/* How many blocks like `request` an aligned hole would hold, at least. */
size_t request_blocks_in(const struct request *request, size_t pages);

/*
 * Takes blocks of the request's class from a slab that has some, or else from a hole. Where no hole
 * is long enough for that, one block may be bare pages. With a NULL `batch` it only looks.
 */
enum found store_take(struct arena *arena, const struct request *request, struct batch *batch,
                      struct op *op);

/* The two halves of store_take() for a class that has slabs, for a caller who holds spare pages. */
bool store_take_from_slab(struct arena *arena, const struct request *request, struct batch *batch,
                          struct op *op);
struct batch store_make_slab(struct arena *arena, const struct request *request, struct cut cut,
                             struct op *op);

/* The pages that store_make_slab() should be given. */
struct want request_slab_want(const struct request *request);

/* Takes one block where that is quick, as holes_take_nearby() does. */
bool store_take_nearby(struct arena *arena, const struct request *request, struct batch *batch,
                       struct op *op);

/*
 * Takes one block from the front of pages that the caller holds, and gives the rest. Returns false,
 * and changes nothing, if they are too few.
 */
bool store_carve(struct store *store, const struct pool *pool, struct cut held,
                 const struct request *request, struct batch *batch, struct op *op);

/* A last resort, which wastes the difference: takes a free block of a larger class. */
bool store_take_larger(struct arena *arena, const struct request *request, struct batch *batch,
                       struct op *op);

/* Gives back blocks of one span, by their bits. */
void store_release(struct store *store, struct span span, uint64_t bits, struct op *op);

/*
 * Gives a live block that is not in a slab a new length, and makes it CLASS_NONE. Returns false,
 * and changes nothing, if the pages that it would grow into are not free, or their pool drains.
 */
bool store_resize(struct store *store, struct span span, size_t pages, struct op *op);

/* Reserves what the map, the holes and the slabs need for a pool. store_forget() undoes it. */
bool store_prepare(struct store *store, struct pool *pool);
void store_forget(struct store *store, const struct pool *pool);

/*
 * Lists a pool that the map knows, and gives its pages. Unless `request` is NULL it first takes
 * `batch` from them; the pool then has at least request_pool_bytes().
 */
void store_add(struct store *store, struct pool *pool, const struct request *request,
               struct batch *batch, struct op *op);

/* A position in a walk over one pool, which meets every span that is there throughout. */
struct piece {
    struct run run;
    struct span span; /* has no blocks if the piece is a hole */
    uint32_t node;    /* of that hole, or else of one that may come next */
};

/*
 * The first span that starts on one of these pages, or the first hole's part from there on. The
 * pages are or were in a pool. `*piece` is the one before, or has a node of 0.
 */
bool store_first_piece(const struct store *store, struct run pages, struct piece *piece);

/* Moves on to the next span or hole, if there is one. The first follows a zeroed piece. */
bool store_next_piece(const struct store *store, const struct pool *pool, struct piece *piece);

/* Whether a pool is one hole. Needs a read section. */
static inline bool store_pool_is_empty(const struct pool *pool)
{
    expects(sync_is_reading());
    return hole_starting_at(pool->holes, pool->pages.first, 0).word == run_word(pool->pages);
}

/* Gives back `count` free blocks of one class. Neighbours in the list go back in one step. */
void store_release_blocks(struct store *store, unsigned size_class, void *const *entry,
                          size_t count, struct op *op);

#endif
