/* Surveys of an arena's free memory. They take none, and are exact only while it is quiet. */
#ifndef ALLOC_SURVEY_H
#define ALLOC_SURVEY_H

#include "alloc/store/store.h"

static inline size_t survey_hole_bytes(struct arena *arena)
{
    return holes_total(&arena->holes).pages * PAGE_BYTES;
}

/* The bytes of every hole in the store, whoever may take it. */
static inline size_t survey_unused_bytes(struct store *store)
{
    return survey_hole_bytes(&store->ordinary) + survey_hole_bytes(&store->headroom) +
           holes_total(&store->parked).pages * PAGE_BYTES;
}

/* The free bytes in slabs. It takes time in proportion to the slabs that have free blocks. */
size_t survey_slab_bytes(struct arena *arena);

/*
 * How many blocks like `request` the arena has room for, with or without its empty pools, or
 * `enough` if that is less. It visits holes only if their counts by class do not settle that.
 */
size_t survey_blocks(struct arena *arena, const struct request *request, size_t enough,
                     bool with_empty_pools);

/* What the last exact count of blocks of some size has found. Starts zeroed. */
struct survey_memory {
    size_t size;
    size_t wasted_pages; /* of holes, that no such block could use */
    uint64_t edits;
};

/*
 * survey_blocks() with the empty pools, for one caller who asks again and again about whole pages.
 * It visits holes only once they have changed enough to use up the surplus that it found last.
 */
size_t survey_spare_blocks(struct arena *arena, const struct request *request, size_t enough,
                           struct survey_memory *last);

/* The longest block with that alignment for which there is room. It stops looking at `enough`. */
size_t survey_longest(struct arena *arena, size_t alignment, size_t enough);

/* An upper bound on what `count` blocks could hold, if all but one have at least `least` bytes. */
size_t survey_most_bytes(struct arena *arena, size_t count, size_t least);

#endif
