#include "alloc/store/pool_list.h"

#include "atomics/sync.h"

#define RETIRED_BYTES_MAX (4 * MIB)

/* Walks to the last link, unlinking every marked pool on the way. */
static _Atomic uintptr_t *sweep(struct pool_list *list)
{
    _Atomic uintptr_t *link = &list->first;
    uintptr_t current = atom_load(link, SEQ_CST);
    while (current) {
        struct pool *pool = (struct pool *)current;
        uintptr_t next = atom_load(&pool->next, SEQ_CST);
        if (!(next & POOL_REMOVED)) {
            link = &pool->next;
        } else if (!atom_cas(link, &current, next & ~POOL_REMOVED)) {
            link = &list->first;
            next = atom_load(link, SEQ_CST);
        }
        current = next & ~POOL_REMOVED;
    }
    return link;
}

void pool_list_append(struct pool_list *list, struct pool *pool)
{
    sync_read_begin();
    uintptr_t end;
    do {
        end = 0;
    } while (!atom_cas(sweep(list), &end, (uintptr_t)pool));
    sync_read_end();
}

void pool_list_remove(struct pool_list *list, struct pool *pool)
{
    sync_read_begin();
    atom_or(&pool->next, POOL_REMOVED);
    sweep(list);
    sync_read_end();
}

void pool_list_retire(struct pool_list *list, struct pool *pool)
{
    atom_add(&list->retired_bytes, pool->metadata_bytes);
    struct pool *top = atom_load(&list->retired, RELAXED);
    do {
        pool->next_retired = top;
    } while (!atom_cas(&list->retired, &top, pool));
}

void pool_list_reclaim(struct pool_list *list)
{
    struct pool *pool = atom_swap(&list->retired, NULL);
    if (pool && list->counted_readers) {
        sync_counted_grace_period();
    } else if (pool) {
        sync_grace_period();
    }
    while (pool) {
        struct pool *next = pool->next_retired;
        atom_sub(&list->retired_bytes, pool->metadata_bytes);
        pool_destroy(pool);
        pool = next;
    }
}

void pool_list_reclaim_excess(struct pool_list *list)
{
    if (atom_load(&list->retired_bytes, RELAXED) > RETIRED_BYTES_MAX) {
        pool_list_reclaim(list);
    }
}
