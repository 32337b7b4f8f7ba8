/*
 * Pool: one registration.
 *
 * A pool's metadata lasts while the caller holds a page of it, or is in a read section that began
 * while the pool was listed.
 */
#ifndef ALLOC_POOL_H
#define ALLOC_POOL_H

#include "alloc/store/size_class.h"
#include "atomics/sync.h"

#include <stdlib.h>

enum pool_kind {
    POOL_ORDINARY,
    POOL_HEADROOM,      /* only for flagged requests; never trimmed, and its blocks never cached */
    POOL_ADOPTED,       /* the caller's memory; never trimmed */
    POOL_ADOPTED_AS_IS, /* the same, and the caller's registration too */
};

/* Pages by number, which is the address over PAGE_BYTES: from `first` to just before `end`. */
struct run {
    size_t first;
    size_t end;
};

struct pool {
    rmh_region_t region; /* first, so that a pool's address is its region's */
    struct run pages;    /* these three are set before the address map knows the pool */
    enum pool_kind kind;
    struct holes *holes;    /* where its free pages go */
    _Atomic uintptr_t next; /* pool_list.h */
    struct pool *next_retired;
    atom_u64 references; /* pools/trim.h */
    atom_u64 published;  /* it is listed and counted everywhere, so trim may take it */
    rmh_keys_t keys[];   /* the region's */
};

/* A zeroed pool with room for that many keys, or NULL. */
static inline struct pool *pool_create(size_t key_count)
{
    return calloc(1, sizeof(struct pool) + key_count * sizeof(rmh_keys_t));
}

static inline void pool_destroy(struct pool *pool)
{
    free(pool);
}

static inline size_t run_length(struct run run)
{
    return run.end - run.first;
}

/* The run that two touching runs make together. */
static inline struct run run_joined(struct run a, struct run b)
{
    expects(a.end == b.first || b.end == a.first);
    return (struct run){min_size(a.first, b.first), max_size(a.end, b.end)};
}

#endif
