/*
 * Span: a run of pages that is in use. It is one block of whole pages, or a slab of smaller blocks.
 *
 * The map has a span's shape at its first page, from before any block of it is handed out until
 * the last has come back. Everything that leads to that page may be stale, and is checked there.
 */
#ifndef ALLOC_SPAN_H
#define ALLOC_SPAN_H

#include "alloc/store/map.h"

/* A copy of what stays fixed through a span's life. */
struct span {
    uintptr_t base;
    uint32_t pages;
    uint16_t slab_block; /* the size of a slab's blocks; 0 in any other span */
    uint8_t blocks;      /* 0 if no span starts at `base` */
    uint8_t size_class;
};

static inline size_t span_block_size(struct span span)
{
    return span.slab_block ? span.slab_block : span.pages * PAGE_BYTES;
}

static inline uintptr_t span_block(struct span span, size_t index)
{
    return span.base + index * span_block_size(span);
}

static inline struct run span_run(struct span span)
{
    return (struct run){span.base / PAGE_BYTES, span.base / PAGE_BYTES + span.pages};
}

static inline bool span_contains(struct span span, uintptr_t address)
{
    return address - span.base < span.pages * PAGE_BYTES;
}

static inline bool span_is_slab(struct span span)
{
    return span.slab_block != 0;
}

static inline struct span span_of_shape(const struct map *map, uintptr_t base, uint32_t shape)
{
    if (!(shape & SHAPE_CLASSED)) {
        bool starts = shape & SHAPE_BARE;
        return (struct span){base, starts ? shape % SHAPE_MARK + 1 : 0, 0, starts, CLASS_NONE};
    }
    uint8_t size_class = shape >> 20 & 0xFF;
    size_t size = class_size(&map->classes, size_class);
    return (struct span){base, shape & 0xFFF, size % PAGE_BYTES ? (uint16_t)size : 0,
                         shape >> 12 & 0xFF, size_class};
}

static inline uint32_t shape_at(const struct map *map, uintptr_t address)
{
    /* Acquire: pairs with the stores and the CAS that write a shape, for what came before them. */
    return atom_load(&map_page(map, address / PAGE_BYTES)->shape, ACQUIRE);
}

/* The span that starts at a page of a pool. */
static inline struct span span_at(const struct map *map, uintptr_t base)
{
    return span_of_shape(map, base, shape_at(map, base));
}

/* The span of a block that the caller holds, by the block's address. */
ALWAYS_INLINE struct span span_of_block(const struct map *map, uintptr_t address)
{
    uintptr_t base = round_down(address, PAGE_BYTES);
    uint32_t shape = shape_at(map, base);
    return shape & SHAPE_STARTS_SPAN ? span_of_shape(map, base, shape)
                                     : span_at(map, base - shape * PAGE_BYTES);
}

/* The state of the block of CLASS_NONE that has a shape, or BLOCK_FREE if it is no such shape. */
static inline uint8_t shape_state(uint32_t shape)
{
    uint8_t marks = shape / SHAPE_MARK % 4;
    if (!(shape & SHAPE_BARE)) {
        return BLOCK_FREE;
    }
    return marks != 0 ? BLOCK_MARKED | marks : BLOCK_UNCACHED;
}

/* For any address: the state of the block that starts there, or BLOCK_FREE. */
static inline uint8_t span_state_now(const struct map *map, uintptr_t address)
{
    struct leaf *leaf = map_leaf_of_start(map, address);
    if (!leaf) {
        return BLOCK_FREE;
    }
    bool aligned = address % PAGE_BYTES == 0;
    uint8_t state = aligned ? shape_state(shape_at(map, address)) : BLOCK_FREE;
    if (state == BLOCK_FREE) {
        /* Acquire: pairs with span_mark(), for the side words, and with store_resize(). */
        state = atom_load(leaf_state(leaf, address), ACQUIRE);
    }
    /* A resize may have moved the state into the shape between those two reads. */
    return state == BLOCK_FREE && aligned ? shape_state(shape_at(map, address)) : state;
}

static inline bool span_is_live(const struct map *map, uintptr_t address)
{
    return span_state_now(map, address) != BLOCK_FREE;
}

/* Gives the block that starts at an address of a pool a mark. Returns false if it is free. */
bool span_mark(struct map *map, uintptr_t address, uint8_t mark);

/* The span around any address in a pool. */
struct span span_around(const struct map *map, uintptr_t address);

/* The same for a page that was picked blindly, and so is likelier to be in a long span. */
struct span span_around_page(const struct map *map, size_t page);

/*
 * A block is found from any of its pages through one entry, at its *midpoint*: the page whose
 * number ends in the most zeros. For each number of zeros, a page is near only one such midpoint,
 * as a leaf of a binary tree has one ancestor on each level. Entries lie in that tree's order, so
 * those of long blocks are close together. Each says how many pages back its block starts.
 */
static inline size_t midpoint_index(size_t page)
{
    size_t place = LEAF_PAGES | page % LEAF_PAGES;
    return place >> first_bit(place) >> 1;
}

static inline _Atomic uint32_t *span_midpoint_entry(struct leaf *leaf, size_t page)
{
    return &leaf->midpoints[midpoint_index(page)];
}

ALWAYS_INLINE size_t span_midpoint(struct run run)
{
    size_t last = run.end - 1;
    unsigned zeros = last_bit((run.first - 1) ^ last);
    return last >> zeros << zeros;
}

ALWAYS_INLINE void span_set_midpoint(struct map *map, struct run run)
{
    size_t page = span_midpoint(run);
    atom_store(span_midpoint_entry(map_leaf_of_page(map, page), page), (uint32_t)(page - run.first),
               RELAXED);
}

/* Makes pages that the caller holds a live block of CLASS_NONE, with the marks of a state. */
ALWAYS_INLINE void span_write_bare(struct map *map, struct run run, uint32_t cut_from,
                                   uint8_t state)
{
    struct page *entry = map_page(map, run.first);
    uint32_t marks = state & BLOCK_MARKED ? state % 4 * SHAPE_MARK : 0;
    /* Release: both pair with any reader of the entry, who may go on to the node or side words. */
    atom_store(&entry->node, cut_from, RELEASE);
    span_set_midpoint(map, run);
    atom_store(&entry->shape, SHAPE_BARE | marks | (uint32_t)(run_length(run) - 1), RELEASE);
}

ALWAYS_INLINE void span_create_bare(struct map *map, struct run run, uint32_t cut_from)
{
    span_write_bare(map, run, cut_from, BLOCK_UNCACHED);
}

/* A span of any other class, whose blocks are not live yet. */
struct span span_create(struct map *map, struct run run, uint32_t cut_from, unsigned size_class);

/* The node that the hole after a span may have (holes.h). */
ALWAYS_INLINE uint32_t span_cut_from(const struct map *map, uintptr_t base)
{
    /* Acquire: pairs with the release that wrote it, for the node's chunk. */
    return atom_load(&map_page(map, base / PAGE_BYTES)->node, ACQUIRE);
}

/* Returns the span's `cut_from`. */
ALWAYS_INLINE uint32_t span_destroy(struct map *map, uintptr_t base)
{
    /* Relaxed: whatever publishes the pages releases it. */
    atom_store(&map_page(map, base / PAGE_BYTES)->shape, 0, RELAXED);
    return span_cut_from(map, base);
}

/* A block's word in a side table, or NULL. It starts at 0, and its user must leave it so. */
static inline atom_u64 *span_side_word(struct map *map, enum side_table table, uintptr_t address)
{
    return map_side_word(map, table, address, span_block_size(span_of_block(map, address)));
}

#endif
