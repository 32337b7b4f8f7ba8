/*
 * Size classes: multiples of 64 B up to 1 KiB, then eight per doubling; and among those, in order
 * of size, a heap's exact sizes. They never change once the heap is made.
 *
 * Rounding a size up to a multiple of a power of two gives a standard class that is a multiple of
 * it too. An exact class on the way there need not be.
 */
#ifndef ALLOC_SIZE_CLASS_H
#define ALLOC_SIZE_CLASS_H

#include "atomics/bits.h"

#include <rmaheap.h>
#include <stdbool.h>

/* The heap's own page, whatever the system's is. */
#define PAGE_BYTES (4 * KIB)
#define BLOCK_MIN ((size_t)64)
#define BLOCK_MAX (1024 * GIB)
#define CLASS_BYTES_MAX (4 * MIB)
#define SLAB_BLOCK_MAX (64 * KIB) /* from here on, every class is a whole number of pages */

enum {
    CLASS_NONE = 0, /* a block of any number of whole pages, which is never cached */
    CLASS_SLAB_END = 64 + RMH_EXACT_SIZES_MAX,
    CLASS_END = 113 + RMH_EXACT_SIZES_MAX,
    SLAB_BLOCKS_MAX = WORD_BITS,
};

/* A *unit* is the fewest blocks that fill whole pages; at an exact size, all but 1/64 of them. */
struct size_class {
    uint32_t size; /* 0 for CLASS_NONE, and past the last class */
    uint16_t unit_pages;
    uint8_t unit_blocks;
    uint8_t batch_blocks; /* the most that leave the store in one step: a slab, or neighbours */
};

struct classes {
    struct size_class all[CLASS_END];
    size_t bytes_max; /* larger blocks are of CLASS_NONE */
};

/* What an exact size is rounded to. */
static inline size_t exact_block_size(size_t size)
{
    return round_up(size, size > SLAB_BLOCK_MAX ? PAGE_BYTES : BLOCK_MIN);
}

/* `bytes_max` is a power of two. The exact sizes are rounded, in any order, and 0 where unused. */
void classes_init(struct classes *classes, size_t bytes_max,
                  const size_t exact_sizes[RMH_EXACT_SIZES_MAX]);

static inline size_t class_size(const struct classes *classes, size_t size_class)
{
    return classes->all[size_class].size;
}

/* These two number the classes of a heap that has no exact sizes. */
static inline unsigned standard_class(size_t size)
{
    unsigned doubling = last_bit((size - 1) | 512);
    return (unsigned)((size - 1) >> (doubling - 3)) + 8 * (doubling - 9) + 1;
}

static inline size_t standard_size(unsigned size_class)
{
    if (size_class <= 8) {
        return size_class * BLOCK_MIN;
    }
    return (size_t)(9 + (size_class - 1) % 8) << ((size_class - 1) / 8 + 5);
}

static inline bool size_is_standard(size_t size)
{
    return standard_size(standard_class(size)) == size;
}

/* The smallest class that holds `size`, which is from 1 to `bytes_max`. */
static inline unsigned class_of_size(const struct classes *classes, size_t size)
{
    unsigned size_class = standard_class(size);
    while (unlikely(class_size(classes, size_class) < size)) {
        size_class++;
    }
    return size_class;
}

/* From the class of a size that is a multiple of `alignment`, the first that is one too. */
static inline size_t class_aligned(const struct classes *classes, size_t size_class,
                                   size_t alignment)
{
    while (unlikely(class_size(classes, size_class) & (alignment - 1))) {
        size_class++;
    }
    return size_class;
}

/* Blocks of whole pages need no slab, so one that survives pins nothing but itself. */
static inline bool class_has_slabs(const struct classes *classes, unsigned size_class)
{
    return class_size(classes, size_class) % PAGE_BYTES != 0;
}

#endif
