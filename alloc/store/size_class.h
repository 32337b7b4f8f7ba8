/*
 * Size classes: multiples of 64 B up to 1 KiB, then eight per doubling up to 4 MiB.
 *
 * Rounding a size up to a multiple of a power of two gives a class that is a multiple of it too.
 */
#ifndef ALLOC_SIZE_CLASS_H
#define ALLOC_SIZE_CLASS_H

#include "atomics/bits.h"

/* The heap's own page, whatever the system's is. */
#define PAGE_BYTES (4 * KIB)
#define BLOCK_MIN ((size_t)64)
#define BLOCK_MAX (1024 * GIB)
#define CLASS_BYTES_MAX (4 * MIB)
#define SLAB_BYTES_MAX MIB

enum {
    CLASS_NONE = 0,        /* a block of whole pages, alone in its slab and never cached */
    CLASS_SHARED_END = 89, /* below this, a slab can hold several blocks */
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

/* The fewest blocks that fill whole pages. A slab is a multiple of this while there is room. */
static inline size_t class_unit_blocks(unsigned size_class)
{
    return PAGE_BYTES >> first_bit(class_size(size_class) | PAGE_BYTES);
}

/* The most blocks in one slab. */
static inline size_t class_slab_blocks(unsigned size_class)
{
    if (size_class >= CLASS_SHARED_END) {
        return 1;
    }
    return min_size(SLAB_BLOCKS_MAX, (uint32_t)SLAB_BYTES_MAX / (uint32_t)class_size(size_class));
}

#endif
