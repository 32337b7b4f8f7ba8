/*
 * Slab: a span cut into 1 to 64 equal blocks that are not whole pages.
 *
 * One word of the map says which blocks are free. Whoever takes a bit out of it owns that block,
 * and a slab cannot be retired while anyone owns a block. The word is never all free: the release
 * that would make it so zeroes it instead, and retires the slab. A page where no slab starts has a
 * zero word too, so a stale hint finds nothing to take.
 *
 * Each slab has a node in an index, with its address and class. The node counts as in that class
 * while the slab has a free block, unless it is *parked* because its pool does not serve.
 */
#ifndef ALLOC_SLAB_H
#define ALLOC_SLAB_H

#include "alloc/base/op.h"
#include "alloc/store/index.h"
#include "alloc/store/span.h"

struct slabs {
    struct index index;
    struct map *map;
};

/* Blocks that the caller owns: a bit for each, counting in blocks of `size` from `base`. */
struct batch {
    uintptr_t base;
    size_t size;
    uint64_t bits;
    unsigned size_class;
};

/* Sets up zeroed slabs. */
void slabs_init(struct slabs *slabs, struct map *map);

/* Makes sure of the nodes for that many pages in all. */
bool slabs_reserve(struct slabs *slabs, size_t pages);

static inline atom_u64 *slab_word(const struct map *map, uintptr_t base)
{
    return &map_leaf(map, base)->free_bits[leaf_page(base)];
}

static inline uint64_t slab_free_bits(const struct map *map, struct span span)
{
    return span_is_slab(span) ? atom_load(slab_word(map, span.base), SEQ_CST) : 0;
}

/* Makes a slab of pages that the caller holds, who keeps up to `keep` of its blocks. */
struct batch slab_create(struct slabs *slabs, struct run run, uint32_t cut_from,
                         unsigned size_class, size_t keep);

/*
 * Takes up to `keep` free blocks from some slab of the class, or with a NULL `batch` only looks.
 * The blocks may turn out to be of another class, if their slab has replaced the one it was after.
 */
bool slab_take(struct slabs *slabs, unsigned size_class, size_t keep, struct batch *batch,
               struct op *op);

/* Gives blocks back. Returns whether that retired the slab, whose pages the caller then holds. */
bool slab_release(struct slabs *slabs, struct span span, uint64_t bits, struct op *op);

/* Parks or unparks a slab, as its pool's service asks. Needs one of its blocks, or a read section.
 */
void slab_follow_pool(struct slabs *slabs, struct span span);

/* Counts the free blocks in a class's slabs, and stops once it has `enough`. */
size_t slabs_free_blocks(struct slabs *slabs, unsigned size_class, size_t enough);

/* For quiet slabs: whether a search would come to this one. */
bool slab_is_reached(const struct slabs *slabs, struct span span);

#endif
