/*
 * Size classes: multiples of 64 B up to 1 KiB, then eight per doubling up to 4 MiB.
 *
 * Rounding a size up to a multiple of a power of two gives a class that is a multiple of it too.
 */
#ifndef ALLOC_SIZE_CLASS_H
#define ALLOC_SIZE_CLASS_H

#include "atomics/bits.h"

#include <stdbool.h>

/* The heap's own page, whatever the system's is. */
#define PAGE_BYTES (4 * KIB)
#define BLOCK_MIN ((size_t)64)
#define BLOCK_MAX (1024 * GIB)
#define CLASS_BYTES_MAX (4 * MIB)
#define SLAB_BYTES_MAX (64 * KIB)
#define BATCH_BYTES_MAX MIB

enum {
    CLASS_NONE = 0,      /* a block of any number of whole pages, which is never cached */
    CLASS_SLAB_END = 56, /* from 32 KiB on, every class is a whole number of pages */
    CLASS_END = 113,
    SLAB_BLOCKS_MAX = WORD_BITS,
};

/* For a size from 1 to CLASS_BYTES_MAX. */
static inline unsigned class_of_size(size_t size)
{
    unsigned doubling = last_bit((size - 1) | 512);
    return (unsigned)((size - 1) >> (doubling - 3)) + 8 * (doubling - 9) + 1;
}

static inline size_t class_size(unsigned size_class)
{
    if (size_class <= 8) {
        return size_class * BLOCK_MIN;
    }
    return (size_t)(9 + (size_class - 1) % 8) << ((size_class - 1) / 8 + 5);
}

/* Blocks of whole pages need no slab, so one that survives pins nothing but itself. */
static inline bool class_has_slabs(unsigned size_class)
{
    return size_class < CLASS_SLAB_END && class_size(size_class) % PAGE_BYTES != 0;
}

/* The fewest blocks that fill whole pages. A slab is a multiple of this while there is room. */
static inline size_t class_unit_blocks(unsigned size_class)
{
    return PAGE_BYTES >> first_bit(class_size(size_class) | PAGE_BYTES);
}

/* The most blocks that leave the store in one step: a slab, or neighbours cut from one hole. */
static inline size_t class_batch_blocks(unsigned size_class)
{
    size_t size = class_size(size_class);
    size_t bytes = class_has_slabs(size_class)
                       ? SLAB_BYTES_MAX
                       : min_size(max_size(8 * size, SLAB_BYTES_MAX), BATCH_BYTES_MAX);
    size_t blocks = min_size(SLAB_BLOCKS_MAX, (uint32_t)bytes / (uint32_t)size);
    return max_size(blocks & -class_unit_blocks(size_class), 1);
}

#endif
