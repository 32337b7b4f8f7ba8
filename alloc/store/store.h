/*
 * The store: the memory that all threads share, in slabs and pools. Every call is lock-free.
 *
 * Searches go by first fit from the oldest pool, so that young pools drain and can be trimmed.
 */
#ifndef ALLOC_STORE_H
#define ALLOC_STORE_H

#include "alloc/store/pool_list.h"
#include "alloc/store/slab.h"

/* Starts zeroed. */
struct store {
    struct pool_list pools;
    struct map map;
};

struct request {
    size_t size;      /* at least 1 */
    size_t alignment; /* a power of two */
    unsigned size_class;
    size_t slab_blocks; /* how many a new slab should hold, room permitting */
    size_t keep;        /* the most blocks to take, at least 1 */
    bool headroom;      /* whether store_take_any() may end in the headroom */
};

/* A request for one block. The size is at most BLOCK_MAX. */
struct request request_for(size_t size, size_t alignment);

/* The smallest pool that is sure to satisfy a request, wherever it is mapped. */
size_t request_pool_bytes(const struct request *request);

/* What each of many such blocks takes of a pool. */
size_t request_block_bytes(const struct request *request);

/* Takes blocks of the request's class from a slab that has some, or else from a new slab. */
bool store_take(struct store *store, const struct request *request, struct batch *batch,
                struct transit *transit);

/* The same, but rather than fail it takes bare pages without rounding, or a larger class. */
bool store_take_any(struct store *store, const struct request *request, struct batch *batch,
                    struct transit *transit);

/* Whether store_take_any() would succeed without the headroom. Takes nothing. */
bool store_fits(struct store *store, const struct request *request);

/* The bytes of free pages outside the headroom. It stops counting at `enough`. */
size_t store_free_bytes(const struct store *store, size_t enough);

/* Takes from a pool of at least request_pool_bytes() that no other thread can see yet. */
struct batch store_take_first(struct store *store, struct pool *pool, const struct request *request,
                              struct transit *transit);

/* Gives back one block, by its address. */
void store_release(struct store *store, uintptr_t address, struct transit *transit);

/* How many blocks like `request` the new slabs in a run of free pages would hold, at least. */
size_t store_blocks_in_run(const struct request *request, size_t pages);

#endif
