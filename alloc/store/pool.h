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
    POOL_ADOPTED,       /* the caller's memory; trimmed only if it drains */
    POOL_ADOPTED_AS_IS, /* the same, and the caller's registration too */
};

/* Only a serving pool hands out blocks (pools/service.h). */
enum service {
    POOL_SERVING,
    POOL_RESTING,  /* the heap is larger than its use; it serves again before the heap grows */
    POOL_OVER_CAP, /* it must go for the heap to be within its cap */
    POOL_DRAINING, /* rmh_drain_pool has named it, which is final */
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
    _Atomic uint32_t service;
    struct holes *holes;    /* where its free pages go while it serves */
    _Atomic uintptr_t next; /* pool_list.h */
    struct pool *next_retired;
    _Atomic uintptr_t next_leaving; /* pools/trim.c */
    atom_u64 unsettled;             /* pools/service.h */
    atom_u64 references;            /* pools/trim.h */
    atom_u64 published;             /* it is listed and counted everywhere, so trim may take it */
    atom_u64 watched;               /* checker.h */
    rmh_keys_t keys[];              /* the region's */
};

/* A zeroed pool with room for that many keys, or NULL. */
struct pool *pool_create(size_t key_count);
void pool_destroy(struct pool *pool);

static inline enum service pool_service(const struct pool *pool)
{
    return (enum service)atom_load(&pool->service, SEQ_CST);
}

static inline bool pool_is_serving(const struct pool *pool)
{
    return pool_service(pool) == POOL_SERVING;
}

/* Whether the pool is to be released as soon as it is empty. */
static inline bool pool_is_draining(const struct pool *pool)
{
    return pool_service(pool) >= POOL_OVER_CAP;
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
