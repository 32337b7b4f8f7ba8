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
    unsigned size_class : 7;
    bool in_cell : 1; /* and not in its first page's entry */
};

/* A shape is the number of pages; or this bit, and a byte each of class and blocks over 12 bits of
 * pages. */
#define SHAPE_CLASSED (UINT32_C(1) << 31)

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

static inline bool span_is_slab(struct span span)
{
    return span.slab_block != 0;
}

/* Whether a new span goes in its cell. No two such can start in one. */
static inline bool span_is_long(size_t pages, unsigned size_class)
{
    return size_class == CLASS_NONE && pages >= CELL_PAGES;
}

/* The length of the long span that starts at an address, or 0. */
static inline uint32_t cell_span_pages(const struct cell *cell, uintptr_t address)
{
    /* Acquire, here and below: pairs with store_resize(), which moves entries under readers. */
    uint64_t word = atom_load(&cell->span, ACQUIRE);
    bool here = word % CELL_PAGES * PAGE_BYTES == address % (CELL_PAGES * PAGE_BYTES);
    return here ? (uint32_t)(word / CELL_PAGES) : 0;
}

static inline struct span span_of_shape(const struct map *map, uintptr_t base, uint32_t shape)
{
    if (!(shape & SHAPE_CLASSED)) {
        return (struct span){base, shape, 0, shape != 0, CLASS_NONE, false};
    }
    unsigned size_class = shape >> 20 & 0x7F;
    size_t size = class_size(&map->classes, size_class);
    return (struct span){base,
                         shape & 0xFFF,
                         size % PAGE_BYTES ? (uint16_t)size : 0,
                         shape >> 12 & 0xFF,
                         size_class & 0x7F,
                         false};
}

static inline struct span short_span_at(const struct map *map, uintptr_t base)
{
    return span_of_shape(map, base, atom_load(&map_page(map, base / PAGE_BYTES)->shape, ACQUIRE));
}

/* The span that starts at a page of a pool. */
static inline struct span span_at(const struct map *map, uintptr_t base)
{
    uint32_t pages = cell_span_pages(map_cell(map, base / PAGE_BYTES), base);
    return pages ? (struct span){base, pages, 0, 1, CLASS_NONE, true} : short_span_at(map, base);
}

/* The span of a block that the caller holds, by the block's address. */
ALWAYS_INLINE struct span span_of_block(const struct map *map, uintptr_t address)
{
    size_t page = address / PAGE_BYTES;
    uint32_t pages = cell_span_pages(map_cell(map, page), address);
    if (pages) {
        return (struct span){address, pages, 0, 1, CLASS_NONE, true};
    }
    return short_span_at(map, (page - atom_load(&map_page(map, page)->back, RELAXED)) * PAGE_BYTES);
}

/* The state of a block, by its address and two fields of its span. */
ALWAYS_INLINE block_state *span_state(const struct map *map, uintptr_t address, unsigned size_class,
                                      bool in_cell)
{
    if (size_class != CLASS_NONE) {
        return leaf_state(map_leaf(map, address), address);
    }
    size_t page = address / PAGE_BYTES;
    return in_cell ? &map_cell(map, page)->state : &map_page(map, page)->state;
}

static inline bool state_is_live(const block_state *state)
{
    return atom_load(state, ACQUIRE) != BLOCK_FREE;
}

/* For any address: the state of the live block that starts there, or NULL. */
ALWAYS_INLINE block_state *span_live_state(const struct map *map, uintptr_t address)
{
    struct leaf *leaf = map_leaf_of_start(map, address);
    if (!leaf) {
        return NULL;
    }
    struct cell *cell = &leaf->cells[leaf_page(address) / CELL_PAGES];
    if (cell_span_pages(cell, address) && state_is_live(&cell->state)) {
        return &cell->state;
    }
    block_state *of_page = &leaf->pages[leaf_page(address)].state;
    bool aligned = address % PAGE_BYTES == 0;
    if (aligned && state_is_live(of_page)) {
        return of_page;
    }
    if (state_is_live(leaf_state(leaf, address))) {
        return leaf_state(leaf, address);
    }
    /* A resize moves a state only to its page's entry, so that is the place to look last. */
    return aligned && state_is_live(of_page) ? of_page : NULL;
}

/* The same state's value, or BLOCK_FREE. */
static inline uint8_t span_state_now(const struct map *map, uintptr_t address)
{
    for (const block_state *state; (state = span_live_state(map, address));) {
        /* Acquire: pairs with state_mark(), for the side words. A resize may have moved it. */
        uint8_t now = atom_load(state, ACQUIRE);
        if (now != BLOCK_FREE) {
            return now;
        }
    }
    return BLOCK_FREE;
}

/* The span around any address in a pool. */
struct span span_around(const struct map *map, uintptr_t address);

/*
 * A block is found from any of its pages through one entry, at its *midpoint*: the page whose
 * number ends in the most zeros. For each number of zeros, a page is near only one such midpoint,
 * as a leaf of a binary tree has one ancestor on each level. Entries lie in that tree's order, so
 * those of long blocks are close together. Each says how many pages back its block starts.
 */
static inline _Atomic uint32_t *span_midpoint_entry(struct leaf *leaf, size_t page)
{
    size_t place = LEAF_PAGES | page % LEAF_PAGES;
    return &leaf->midpoints[place >> first_bit(place) >> 1];
}

ALWAYS_INLINE void span_set_midpoint(struct map *map, struct run run)
{
    size_t last = run.end - 1;
    unsigned zeros = last_bit((run.first - 1) ^ last);
    size_t page = last >> zeros << zeros;
    atom_store(span_midpoint_entry(map_leaf_of_page(map, page), page), (uint32_t)(page - run.first),
               RELAXED);
}

/* Writes the entries for a span of CLASS_NONE, of pages that the caller holds. */
ALWAYS_INLINE void span_write_bare(struct map *map, struct run run, bool in_cell)
{
    size_t pages = run_length(run);
    span_set_midpoint(map, run);
    if (in_cell) {
        atom_store(&map_cell(map, run.first)->span, pages * CELL_PAGES + run.first % CELL_PAGES,
                   RELAXED);
    } else {
        struct page *entry = map_page(map, run.first);
        atom_store(&entry->back, 0, RELAXED);
        atom_store(&entry->shape, (uint32_t)pages, RELAXED);
    }
}

ALWAYS_INLINE void span_create_bare(struct map *map, struct run run)
{
    span_write_bare(map, run, span_is_long(run_length(run), CLASS_NONE));
}

/* The same for any other class. */
struct span span_create(struct map *map, struct run run, unsigned size_class);

ALWAYS_INLINE void span_destroy(struct map *map, uintptr_t base, bool in_cell)
{
    if (in_cell) {
        atom_store(&map_cell(map, base / PAGE_BYTES)->span, 0, RELEASE);
    } else {
        atom_store(&map_page(map, base / PAGE_BYTES)->shape, 0, RELEASE);
    }
}

/* A block's word in a side table, or NULL. It starts at 0, and its user must leave it so. */
static inline atom_u64 *span_side_word(struct map *map, enum side_table table, uintptr_t address)
{
    return map_side_word(map, table, address, span_block_size(span_of_block(map, address)));
}

#endif
