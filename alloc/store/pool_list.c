#include "alloc/store/pool_list.h"

enum {
    RETIRED_MAX = 1024
};

/* Where a walk to the ids above `id` begins: at the finger's pool if usable, else the head. */
static _Atomic uintptr_t *start_for(const struct pool_list *list, const _Atomic uintptr_t *finger,
                                    uint64_t id)
{
    struct pool *pool = map_pool(list->map, atom_load(finger, RELAXED));
    bool usable = pool && pool->region.id <= id && atom_load(&pool->published, SEQ_CST) &&
                  !(atom_load(&pool->next, SEQ_CST) & POOL_REMOVED);
    return usable ? &pool->next : (_Atomic uintptr_t *)&list->first;
}

/*
 * Walks to the link that leads to the first id above `id`, and gives what it holds in `*current`.
 * Unlinks every marked pool on the way.
 */
static _Atomic uintptr_t *sweep(struct pool_list *list, _Atomic uintptr_t *link, uint64_t id,
                                uintptr_t *current)
{
    expects(sync_is_reading());
    for (;;) {
        *current = atom_load(link, SEQ_CST);
        if (*current & POOL_REMOVED) {
            link = &list->first;
            continue;
        }
        struct pool *pool = (struct pool *)*current;
        if (!pool || pool->region.id > id) {
            return link;
        }
        uintptr_t next = atom_load(&pool->next, SEQ_CST);
        if (next & POOL_REMOVED) {
            atom_cas(link, current, next & ~POOL_REMOVED);
        } else {
            link = &pool->next;
        }
    }
}

void pool_list_insert(struct pool_list *list, struct pool *pool)
{
    expects(pool->region.id != 0);
    uint64_t id = pool->region.id;
    _Atomic uintptr_t *link;
    uintptr_t next;
    sync_read_begin();
    do {
        link = sweep(list, start_for(list, &list->last_inserted, id), id, &next);
        atom_store(&pool->next, next, RELAXED); /* The CAS publishes it. */
    } while (!atom_cas(link, &next, (uintptr_t)pool));
    sync_read_end();
    atom_store(&list->last_inserted, (uintptr_t)pool->region.base, RELAXED);
}

const struct pool *pool_list_after(const struct pool_list *list, uint64_t id)
{
    expects(sync_is_reading());
    const struct pool *before = NULL;
    const struct pool *pool = pool_list_follow(start_for(list, &list->last_found, id));
    for (; pool && pool->region.id <= id; pool = pool_list_follow(&pool->next)) {
        before = pool;
    }
    if (before) {
        atom_store((_Atomic uintptr_t *)&list->last_found, (uintptr_t)before->region.base, RELAXED);
    }
    return pool;
}

void pool_list_remove(struct pool_list *list, struct pool *const *pools, size_t count)
{
    uint64_t last_id = 0;
    uintptr_t next;
    sync_read_begin();
    for (size_t i = 0; i < count; i++) {
        atom_or(&pools[i]->next, POOL_REMOVED);
        last_id = max_size(last_id, pools[i]->region.id);
    }
    sweep(list, &list->first, last_id, &next);
    sync_read_end();
}

size_t pool_list_longest(const struct pool_list *list, bool with_headroom)
{
    size_t longest = 0;
    sync_read_begin();
    FOR_EACH_POOL (pool, list) {
        if (with_headroom || pool->kind != POOL_HEADROOM) {
            longest = max_size(longest, pool->region.length);
        }
    }
    sync_read_end();
    return longest;
}

void pool_list_retire(struct pool_list *list, struct pool *pool)
{
    expects(atom_load(&pool->next, SEQ_CST) & POOL_REMOVED);
    atom_add(&list->retired_count, 1);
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
        atom_sub(&list->retired_count, UINT64_C(1));
        pool_destroy(pool);
        pool = next;
    }
}

void pool_list_reclaim_excess(struct pool_list *list)
{
    if (atom_load(&list->retired_count, RELAXED) > RETIRED_MAX) {
        pool_list_reclaim(list);
    }
}
