/* Hole: the word in a node, and the steps that change it. Private to the files on holes. */
#ifndef ALLOC_HOLE_H
#define ALLOC_HOLE_H

#include "alloc/store/holes.h"

/*
 *     a hole     36 bits: the first page, never 0    28 bits: the length, less one
 *     held       36 bits: 0     10: low bits of the last page    10: of the first    8: the class
 */
enum {
    LENGTH_BITS = 28,
    HOLE_GROUPS = LENGTH_BITS - 1,
    HOLE_CLASS_TOP = HOLE_GROUPS * GROUP_CLASSES - 1, /* longer than any pool */
    HELD_CLASS_BITS = 8,
    HELD_PAGES = 1024,
};

/* A node, and its word as it was read. */
struct hole {
    uint32_t node;
    uint64_t word;
};

static inline uint64_t hole_word(struct run run)
{
    return run.first << LENGTH_BITS | (run_length(run) - 1);
}

/* Neither vacant nor held. */
static inline bool word_is_hole(uint64_t word)
{
    return word >> LENGTH_BITS != 0;
}

static inline size_t word_length(uint64_t word)
{
    return (word & low_bits(LENGTH_BITS)) + 1;
}

static inline struct run word_run(uint64_t word)
{
    return (struct run){word >> LENGTH_BITS, (word >> LENGTH_BITS) + word_length(word)};
}

/* Each length up to 16 has a class of its own. */
static inline unsigned class_of_length(size_t pages)
{
    unsigned shift = last_bit(pages | GROUP_CLASSES) - 3;
    return shift * GROUP_CLASSES + (unsigned)(pages >> shift);
}

static inline unsigned class_of_word(const void *unused, uint64_t word)
{
    (void)unused;
    return likely(word_is_hole(word)) ? class_of_length(word_length(word))
                                      : (unsigned)(word & low_bits(HELD_CLASS_BITS));
}

enum edge {
    FIRST_PAGE,
    LAST_PAGE
};

static inline uint64_t held_word(struct run run, unsigned in_class)
{
    uint64_t edges = (run.end - 1) % HELD_PAGES * HELD_PAGES + run.first % HELD_PAGES;
    return edges << HELD_CLASS_BITS | in_class;
}

/* Whether a node's word has an edge among the `pages` aligned pages around `page`. */
ALWAYS_INLINE bool word_has_edge(uint64_t word, enum edge edge, size_t page, size_t pages)
{
    if (likely(word_is_hole(word))) {
        size_t at = edge == FIRST_PAGE ? word_run(word).first : word_run(word).end - 1;
        return (at ^ page) < pages;
    }
    size_t at = (word >> HELD_CLASS_BITS) / (edge == FIRST_PAGE ? 1 : HELD_PAGES);
    return word != 0 && (at ^ page) % HELD_PAGES < pages;
}

/* A tag is a version, this bit and a node. In a cell, the bit says that pages have tags too. */
#define TAG_CROWDED (UINT64_C(1) << 32)
#define TAG_VERSION (UINT64_C(1) << 33)

ALWAYS_INLINE struct hole hole_of_tag(const struct holes *holes, uint64_t tag)
{
    return (struct hole){(uint32_t)tag,
                         atom_load(index_node(&holes->index, (uint32_t)tag), SEQ_CST)};
}

ALWAYS_INLINE uint64_t hole_cell_tag(const struct holes *holes, enum edge edge, size_t page)
{
    return likely(holes->primary) ? atom_load(&map_cell(holes->map, page)->tags[edge], SEQ_CST)
                                  : TAG_CROWDED;
}

/* The hole that has a page as that edge, or else a held one that may have. Or else its word is 0.
 */
ALWAYS_INLINE struct hole hole_with_edge(const struct holes *holes, enum edge edge, size_t page)
{
    uint64_t tag = hole_cell_tag(holes, edge, page);
    struct hole hole = hole_of_tag(holes, tag);
    hole.word = word_has_edge(hole.word, edge, page, 1) ? hole.word : 0;
    if (tag & TAG_CROWDED && !word_is_hole(hole.word)) {
        struct hole other =
            hole_of_tag(holes, atom_load(&map_page(holes->map, page)->tag, SEQ_CST));
        hole = word_has_edge(other.word, edge, page, 1) ? other : hole;
    }
    return hole;
}

/* Uses the page's own tag. The second also marks its cell as crowded. */
void hole_tag_page(struct holes *holes, uint32_t node, enum edge edge, size_t page);
void hole_tag_slowly(struct holes *holes, uint32_t node, enum edge edge, size_t page);

static inline uint64_t tag_after(const struct holes *holes, uint64_t old, uint32_t node)
{
    return (old >> 32 << 32) + atom_load(&holes->tag_step, RELAXED) + node;
}

/*
 * Makes a tag lead from an edge to its node. A cell's tag is free for the taking if its node has no
 * such edge in the cell. If the node gains one meanwhile, its writer tags it after that: either
 * first, which changes the version and fails this CAS, or second, and then it finds the tag taken.
 * `former` is a node that the caller holds and has no more use for, or else `node` again.
 */
ALWAYS_INLINE void hole_tag(struct holes *holes, uint32_t node, uint32_t former, enum edge edge,
                            size_t page)
{
    if (unlikely(!holes->primary)) {
        hole_tag_page(holes, node, edge, page);
        return;
    }
    struct cell *cell = map_cell(holes->map, page);
    atom_store(&cell->unused, 0, RELAXED); /* One fault, not a read's and then a write's. */
    uint64_t old = atom_load(&cell->tags[edge], SEQ_CST);
    bool taken = (uint32_t)old != node && (uint32_t)old != former &&
                 word_has_edge(hole_of_tag(holes, old).word, edge, page, CELL_PAGES);
    if (unlikely(taken || !atom_cas(&cell->tags[edge], &old, tag_after(holes, old, node)))) {
        hole_tag_slowly(holes, node, edge, page);
    }
}

/* Hints a node in its class of now, and no longer in `old_class`. */
void hole_move(struct holes *holes, uint32_t node, unsigned old_class);

/* The same for a node that the caller has made vacant, and may remember in place of a hint. */
void hole_vacate(struct holes *holes, uint32_t node, unsigned old_class, struct call *call);

/* Replaces a node's word, unless it has changed. Every new word is hinted by its writer. */
ALWAYS_INLINE bool hole_replace(struct holes *holes, struct hole hole, uint64_t word,
                                struct call *call)
{
    uint64_t expected = hole.word;
    if (unlikely(!atom_cas(index_node(&holes->index, hole.node), &expected, word))) {
        call_note(call, EVENT_CLAIM_LOST);
        return false;
    }
    /* Even if the class is the same: whoever moved the node there may not have hinted it yet. */
    if (word != 0) {
        hole_move(holes, hole.node, class_of_word(NULL, hole.word));
    } else {
        hole_vacate(holes, hole.node, class_of_word(NULL, hole.word), call);
    }
    return true;
}

#endif
