/*
 * Pool: one registration, with the bitmaps that say what is free in it.
 *
 * A pool's metadata lasts while the caller holds a block in it, or is in a read section that
 * began while the pool was listed.
 */
#ifndef ALLOC_POOL_H
#define ALLOC_POOL_H

#include "alloc/store/size_class.h"
#include "atomics/hints.h"
#include "atomics/runs.h"

#include <rmaheap.h>

enum pool_kind {
    POOL_ORDINARY,
    POOL_HEADROOM,      /* only for flagged requests; never trimmed, and its blocks never cached */
    POOL_ADOPTED,       /* the caller's memory; never trimmed */
    POOL_ADOPTED_AS_IS, /* the same, and the caller's registration too */
};

struct pool {
    rmh_region_t region;    /* first, so that a pool's address is its region's */
    _Atomic uintptr_t next; /* pool_list.h */
    struct runs pages;
    struct pool *next_retired;
    atom_u64 holds; /* heap/hold.h */
    size_t metadata_bytes;
    enum pool_kind kind;                  /* set before the pool is listed */
    struct hints slabs[CLASS_SHARED_END]; /* per class, the first pages of slabs with free blocks */
};

/* A pool whose pages are all free and whose region is zeroed, or NULL. */
struct pool *pool_create(size_t length);
void pool_destroy(struct pool *pool);

static inline uintptr_t pool_address(const struct pool *pool, size_t page)
{
    return (uintptr_t)pool->region.base + page * PAGE_BYTES;
}

static inline size_t pool_page(const struct pool *pool, uintptr_t address)
{
    return (address - (uintptr_t)pool->region.base) / PAGE_BYTES;
}

static inline bool pool_is_empty(const struct pool *pool)
{
    return runs_next_taken(&pool->pages, 0) == pool->pages.length;
}

#endif
