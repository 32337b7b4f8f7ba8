/*
 * Slab: a run of pages cut into 1 to 64 equal blocks. Every block lies in one.
 *
 * One word says which blocks are free. Whoever takes a bit out of it owns that block, and a slab
 * cannot be retired while anyone owns a block. The word is never all free: the release that would
 * make it so zeroes it instead, and retires the slab. A page where no slab starts has a zero word
 * too, so a stale hint finds nothing to take.
 */
#ifndef ALLOC_SLAB_H
#define ALLOC_SLAB_H

#include "alloc/base/ledger.h"
#include "alloc/store/map.h"
#include "alloc/store/pool.h"

/* A copy of what stays fixed through a slab's life. */
struct slab {
    uintptr_t base;
    uint32_t pages;
    uint16_t blocks; /* 0 if no slab starts at `base` */
    uint16_t size_class;
};

/* Blocks of one slab, and the ownership of them. */
struct batch {
    struct slab slab;
    uint64_t bits;
};

static inline size_t slab_block_size(struct slab slab)
{
    return slab.size_class == CLASS_NONE ? slab.pages * PAGE_BYTES : class_size(slab.size_class);
}

static inline uintptr_t slab_block(struct slab slab, size_t index)
{
    return slab.base + index * slab_block_size(slab);
}

/* The slab that starts at a page of a pool. */
struct slab slab_at(const struct map *map, uintptr_t base);

/* The slab of a block that the caller owns, by the block's address. */
struct slab slab_of_block(const struct map *map, uintptr_t address);

/* The slab around any address in a pool. */
struct slab slab_around(const struct map *map, uintptr_t address);

/* The first slab that starts at or after `*page`, which moves past it. False at the pool's end. */
bool slab_next(const struct map *map, const struct pool *pool, size_t *page, struct slab *slab);

uint64_t slab_free_bits(const struct map *map, struct slab slab);

/* Makes a slab of pages that the caller has claimed. The caller owns all of its blocks. */
struct batch slab_create(struct map *map, uintptr_t base, size_t pages, unsigned size_class);

/*
 * Gives a slab whose only block the caller holds a new length, and makes the block CLASS_NONE.
 * Returns false, and changes nothing, if the pages that it would grow into are not free.
 */
bool slab_resize(struct map *map, struct slab slab, size_t pages, struct transit *transit);

/* The class under which a slab's blocks are cached when freed: none, if they are headroom. */
unsigned slab_cache_class(const struct map *map, struct slab slab);

/* A block's word in a side table, or NULL. It starts at 0, and its user must leave it so. */
atom_u64 *slab_side_word(struct map *map, enum side_table table, uintptr_t address);

/* Takes every free block of some slab of this class in `pool`. Needs a read section. */
bool slab_take(struct map *map, struct pool *pool, unsigned size_class, struct batch *batch,
               struct transit *transit);

/* Gives blocks back. Needs a read section, which keeps the pool's metadata once they are gone. */
void slab_release(struct map *map, struct batch batch, struct transit *transit);

#endif
