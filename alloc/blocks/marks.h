/*
 * Marks: the words that side tables keep for a live block whose state is marked shared or tagged.
 *
 * A shared block's word is in SIDE_REFERENCES. Its low bits count the references beyond the first.
 * Its high bits count how many references wait for a transfer to drain, and no free may drop those.
 * The word is 0 while the block is free. A tagged block's word is the caller's tag (tag.c).
 */
#ifndef ALLOC_MARKS_H
#define ALLOC_MARKS_H

#include "alloc/core/heap.h"

#define ONE_DEFERRED ((uint64_t)1 << 40)
#define DEFERRED_MAX (UINT64_MAX / ONE_DEFERRED)

static inline uint64_t references_deferred(uint64_t word)
{
    return word / ONE_DEFERRED;
}

/* The references that a caller may still free. */
static inline uint64_t references_held(uint64_t word)
{
    return word % ONE_DEFERRED + 1 - references_deferred(word);
}

/* Whether one free would end the life of the block that starts at `address`, and has that state. */
static inline bool references_are_one(const struct map *map, uintptr_t address, size_t size,
                                      uint8_t state)
{
    return !state_has(state, BLOCK_SHARED) ||
           map_read_side(map, SIDE_REFERENCES, address, size) == 0;
}

/* Makes a live block shared, and returns its word; or records a failure, and returns NULL. */
atom_u64 *references_open(rmh_heap_t *heap, uintptr_t start);

/* Records a free of a block whose references are all deferred. */
rmh_status_t fail_deferred(rmh_heap_t *heap, const void *address);

/* The tag of the block that starts at `address`, or 0. Load `state` with acquire. */
static inline uint64_t tag_of(const struct map *map, uintptr_t address, size_t size, uint8_t state)
{
    return state_has(state, BLOCK_TAGGED) ? map_read_side(map, SIDE_TAGS, address, size) : 0;
}

#endif
