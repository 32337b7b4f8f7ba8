/* Loans: the heap's way to the blocks that peers have freed. The remote layer fills it in. */
#ifndef ALLOC_LOANS_H
#define ALLOC_LOANS_H

#include "alloc/cache/cache.h"

#include <rmaheap.h>

struct loan_hooks {
    size_t (*collect)(rmh_heap_t *heap, struct cache *cache);
    void (*destroy)(rmh_heap_t *heap);
};

struct loans {
    atom_u64 hooks;   /* 0 until a peer may borrow */
    atom_u64 lenders; /* the first in their list */
    atom_u64 rings;   /* made so far */
};

/* Frees what peers have freed, straight into the store. Lock-free. Call it outside caches. */
static inline size_t loans_collect(const struct loans *loans, rmh_heap_t *heap)
{
    const struct loan_hooks *hooks = (const void *)atom_load(&loans->hooks, SEQ_CST);
    return hooks ? hooks->collect(heap, NULL) : 0;
}

static inline void loans_destroy(const struct loans *loans, rmh_heap_t *heap)
{
    const struct loan_hooks *hooks = (const void *)atom_load(&loans->hooks, SEQ_CST);
    if (hooks) {
        hooks->destroy(heap);
    }
}

#endif
