#include "overlap.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    LEAF_WORDS = 1 << 16,
    LEAVES = 1 << 20
}; /* 48 bits of address */

typedef _Atomic uint64_t word_t;

static word_t *_Atomic leaves[LEAVES];

static word_t *word_at(uintptr_t index)
{
    if (index / LEAF_WORDS >= LEAVES) {
        fault("a block lies beyond 48 bits of address");
    }
    word_t *_Atomic *slot = &leaves[index / LEAF_WORDS];
    word_t *leaf = atomic_load(slot);
    if (!leaf) {
        word_t *fresh = must_calloc(LEAF_WORDS, sizeof *fresh);
        if (atomic_compare_exchange_strong(slot, &leaf, fresh)) {
            leaf = fresh;
        } else {
            free((void *)fresh);
        }
    }
    return &leaf[index % LEAF_WORDS];
}

static inline bool update(const void *address, size_t size, bool mark)
{
    uintptr_t first = (uintptr_t)address / GRAIN;
    uintptr_t last = ((uintptr_t)address + size - 1) / GRAIN;
    uint64_t before = 0;
    for (uintptr_t index = first / 64; index <= last / 64; index++) {
        uint64_t mask = index == first / 64 ? UINT64_MAX << first % 64 : UINT64_MAX;
        mask &= index == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX;
        word_t *word = word_at(index);
        uint64_t old = atomic_load_explicit(word, memory_order_relaxed) & mask;
        before |= old;
        /* No other block has a share in a whole word, so a plain store will do. */
        if (!mark && !old) {
            continue;
        }
        if (mask == UINT64_MAX) {
            atomic_store_explicit(word, mark ? mask : 0, memory_order_relaxed);
        } else {
            atomic_fetch_xor_explicit(word, mark ? mask : old, memory_order_relaxed);
        }
    }
    return before != 0;
}

bool overlap_mark(const void *address, size_t size)
{
    return update(address, size, true);
}

bool overlap_clear(const void *address, size_t size)
{
    return update(address, size, false);
}
