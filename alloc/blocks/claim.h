/*
 * Claims: how an evicting thread catches a victim's memory, whichever thread frees it.
 *
 * The evictor puts the block's address in its word of SIDE_CLAIMS. The last free of a marked block
 * looks there. If its CAS turns the claim into a catch, the free is done and the memory is the
 * evictor's. The evictor ends the claim with one swap, so the memory has exactly one owner. A free
 * that began before the claim may miss it, and then goes its usual way.
 */
#ifndef ALLOC_CLAIM_H
#define ALLOC_CLAIM_H

#include "alloc/store/span.h"

/* A catch is this bit, below the pages of the block's span. */
#define CLAIM_CAUGHT UINT64_C(1)

static inline bool claim_exists(const struct map *map, uintptr_t address, size_t size)
{
    return map_read_side(map, SIDE_CLAIMS, address, size) != 0;
}

/* False if another call has the word. */
static inline bool claim_begin(atom_u64 *word, uintptr_t address)
{
    expects(address % BLOCK_MIN == 0);
    uint64_t none = 0;
    return atom_cas(word, &none, address);
}

/* Returns the pages of the span whose block was caught, or 0 if none was. */
static inline size_t claim_end(atom_u64 *word)
{
    uint64_t last = atom_swap(word, 0);
    expects(last != 0);
    return last & CLAIM_CAUGHT ? last >> 1 : 0;
}

/* For a free that has cleared the block's state. Returns whether an evictor now has the block. */
static inline bool claim_hand_over(struct map *map, struct span span, uintptr_t address)
{
    size_t size = span_block_size(span);
    uint64_t claim = address;
    return map_read_side(map, SIDE_CLAIMS, address, size) == claim &&
           atom_cas(map_side_word(map, SIDE_CLAIMS, address, size), &claim,
                    (uint64_t)span.pages << 1 | CLAIM_CAUGHT);
}

#endif
