/*
 * The pool list: a lock-free linked list, oldest pool first, read under RCU.
 *
 * Removal first marks the pool's own link, which stops anyone from appending behind it; after that
 * any writer may unlink it. Appending leaves no garbage, so growth never needs a grace period.
 */
#ifndef ALLOC_POOL_LIST_H
#define ALLOC_POOL_LIST_H

#include "alloc/store/pool.h"

#define POOL_REMOVED ((uintptr_t)1)

/* Starts zeroed. */
struct pool_list {
    _Atomic uintptr_t first;
    _Atomic(struct pool *) retired; /* removed, and waiting for a grace period */
    atom_u64 retired_bytes;
    bool counted_readers; /* since before its first reader: see sync_counting_start() */
};

static inline struct pool *pool_list_follow(const _Atomic uintptr_t *link)
{
    return (struct pool *)(atom_load(link, SEQ_CST) & ~POOL_REMOVED);
}

/* Use it inside a read section. It may yield pools that are being removed. */
#define FOR_EACH_POOL(pool, list)                                                                  \
    for (struct pool * (pool) = pool_list_follow(&(list)->first); (pool);                          \
         (pool) = pool_list_follow(&(pool)->next))

void pool_list_append(struct pool_list *list, struct pool *pool);

/* On return, no new reader can reach the pool. Only one thread may remove it. */
void pool_list_remove(struct pool_list *list, struct pool *pool);

/* Hands over a removed pool, for pool_list_reclaim() to destroy. */
void pool_list_retire(struct pool_list *list, struct pool *pool);

/* Destroys the retired pools, if there are any, after waiting for a grace period. */
void pool_list_reclaim(struct pool_list *list);

/* The same, but only once so much is waiting that it is worth the wait. */
void pool_list_reclaim_excess(struct pool_list *list);

#endif
