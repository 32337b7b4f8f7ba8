#include "alloc/store/span.h"

/* The midpoints between these have few entries, which stay in the processor's cache. */
enum {
    SHORT_SPAN_PAGES = 1 << 7,
    LONG_SPAN_PAGES = 1 << 16
};

/* The span that the nearest midpoint with `low` as its lowest bit leads to, if it may have `at`. */
static struct span span_by_midpoint(const struct map *map, size_t at, size_t low)
{
    size_t page = (at & -(2 * low)) | low;
    struct leaf *leaf = map_leaf(map, page * PAGE_BYTES);
    size_t first = leaf ? page - atom_load(span_midpoint_entry(leaf, page), RELAXED) : SIZE_MAX;
    return first <= at ? span_at(map, first * PAGE_BYTES) : (struct span){0};
}

struct span span_around(const struct map *map, uintptr_t address)
{
    struct span span = span_of_block(map, address);
    for (size_t low = 1; !span_contains(span, address); low *= 2) {
        if (low == ADDRESS_LIMIT / PAGE_BYTES) {
            return (struct span){0};
        }
        span = span_by_midpoint(map, address / PAGE_BYTES, low);
    }
    return span;
}

struct span span_around_page(const struct map *map, size_t page)
{
    for (size_t low = LONG_SPAN_PAGES; low >= SHORT_SPAN_PAGES; low /= 2) {
        struct span span = span_by_midpoint(map, page, low);
        if (span_contains(span, page * PAGE_BYTES)) {
            return span;
        }
    }
    return span_around(map, page * PAGE_BYTES);
}

bool span_mark(struct map *map, uintptr_t address, uint8_t mark)
{
    expects(mark == BLOCK_SHARED || mark == BLOCK_TAGGED);
    _Atomic uint32_t *entry = &map_page(map, address / PAGE_BYTES)->shape;
    uint32_t shape = address % PAGE_BYTES == 0 ? atom_load(entry, RELAXED) : 0;
    while (shape & SHAPE_BARE) {
        if (state_has(shape_state(shape), mark) ||
            atom_cas(entry, &shape, shape | mark % 4 * SHAPE_MARK)) {
            return true;
        }
    }
    block_state *state = map_state(map, address);
    uint8_t old = atom_load(state, RELAXED);
    while (old != BLOCK_FREE && !state_has(old, mark) &&
           !atom_cas(state, &old, old & BLOCK_MARKED ? old | mark : mark)) {
    }
    return old != BLOCK_FREE;
}

struct span span_create(struct map *map, struct run run, uint32_t cut_from, unsigned size_class)
{
    expects(size_class != CLASS_NONE && run_length(run) <= 0xFFF);
    uint32_t pages = (uint32_t)run_length(run);
    uint32_t blocks =
        pages * (uint32_t)PAGE_BYTES / (uint32_t)class_size(&map->classes, size_class);
    uint32_t shape = SHAPE_CLASSED | size_class << 20 | blocks << 12 | pages;
    struct span span = span_of_shape(map, run.first * PAGE_BYTES, shape);
    if (!span_is_slab(span)) {
        span_set_midpoint(map, run);
    }
    /* Relaxed: a reader holds one of the blocks, or else checks what these lead to. */
    for (uint32_t back = 1; span_is_slab(span) && back < pages; back++) {
        struct leaf *leaf = map_leaf_of_page(map, run.first + back);
        atom_store(&leaf->pages[(run.first + back) % LEAF_PAGES].shape, back, RELAXED);
        atom_store(&leaf->classes[(run.first + back) % LEAF_PAGES], (uint8_t)size_class, RELAXED);
    }
    struct leaf *leaf = map_leaf_of_page(map, run.first);
    atom_store(&leaf->classes[run.first % LEAF_PAGES], (uint8_t)size_class, RELAXED);
    atom_store(&leaf->pages[run.first % LEAF_PAGES].node, cut_from, RELEASE);
    atom_store(&leaf->pages[run.first % LEAF_PAGES].shape, shape, RELEASE);
    return span;
}
