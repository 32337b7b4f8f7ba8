/*
 * The index of slabs: an array of one-word nodes, and for each class an atomic bitmap of the nodes
 * in it.
 *
 * A node's word is the truth, and its user says which class a word is in. The bitmaps are hints. A
 * set bit may be stale. A node is always hinted in its class, or else in one that it has just left,
 * and whoever clears that bit first sets the right one. So a frozen thread hides no node.
 *
 * Each bitmap is a tree of rows. A row's word has a bit for each of 16 nodes, and one for each of
 * 16 rows below it, so low nodes are near the root and few nodes make a shallow tree.
 *
 *     bit   63 ... 33   32     31 ... 16    15 ... 0
 *           version     flag   rows below   nodes
 *
 * A bit is cleared by a CAS on a word that was read before a look at what the bit stands for.
 * Setting a node's bit raises the version, so it fails that CAS, or else came early enough for the
 * look. The bits above are set far more often than they change, so there the clearer first sets the
 * flag and raises the version, and a setter writes only if it finds the flag or no bit.
 */
#ifndef ALLOC_INDEX_H
#define ALLOC_INDEX_H

#include "alloc/store/size_class.h"
#include "atomics/sync.h"

enum {
    INDEX_VACANT = 0, /* the class of a node whose word is 0 */
    ROW_NODES = 16,
    ROW_FANOUT = 16,
    GROUP_CLASSES = 8, /* their words for one row share a cache line */
    INDEX_GROUPS = CLASS_SLAB_END / GROUP_CLASSES,
    FIRST_ROWS = 256,
    INDEX_SEGMENTS = 28,
};

#define HINT_FLAG (UINT64_C(1) << 32)
#define HINT_VERSION (UINT64_C(1) << 33)

/* Starts zeroed. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off readers' lines. */
struct index {
    /*
     * Segment s has the 2^s rows for which FIRST_ROWS + row has s as its top bit: first their
     * nodes, and then a cache line per row for each group. Its address is stored less its nodes'
     * length.
     */
    _Atomic uintptr_t segments[INDEX_SEGMENTS];
    atom_u64 capacity;                   /* the nodes that are mapped */
    _Alignas(CACHE_LINE) atom_u64 fresh; /* the next node to try when none is hinted as vacant */
};

/* Maps address space for at least that many nodes. False if the system refuses. */
bool index_reserve(struct index *index, size_t nodes);

void index_destroy(struct index *index);
size_t index_resident_bytes(const struct index *index);

/* Whether a search of the class would come to the node. */
bool index_reaches(const struct index *index, unsigned in_class, uint32_t node);

/* Relaxed: a thread learns of a node from one that saw `capacity` cover it. */
static inline uintptr_t index_segment(const struct index *index, unsigned segment)
{
    return atom_load(&index->segments[segment], RELAXED);
}

ALWAYS_INLINE atom_u64 *segment_node(const struct index *index, unsigned segment, size_t node)
{
    return (atom_u64 *)index_segment(index, segment) + node + (size_t)FIRST_ROWS * ROW_NODES;
}

ALWAYS_INLINE atom_u64 *segment_row(const struct index *index, unsigned segment, unsigned in_class,
                                    size_t row)
{
    /* The odd line between groups keeps their roots out of one set of the processor's cache. */
    size_t line =
        in_class / GROUP_CLASSES * (bit(segment) + 1) + 3 * bit(segment) + row + FIRST_ROWS;
    return (atom_u64 *)index_segment(index, segment) + line * GROUP_CLASSES +
           in_class % GROUP_CLASSES;
}

/* Both have a branch of their own for the first segment, where the arithmetic is on constants. */
ALWAYS_INLINE atom_u64 *index_node(const struct index *index, uint32_t node)
{
    return likely(node < FIRST_ROWS * ROW_NODES)
               ? segment_node(index, last_bit(FIRST_ROWS), node)
               : segment_node(index, last_bit(node / ROW_NODES + FIRST_ROWS), node);
}

ALWAYS_INLINE atom_u64 *index_row(const struct index *index, unsigned in_class, size_t row)
{
    return likely(row < FIRST_ROWS) ? segment_row(index, last_bit(FIRST_ROWS), in_class, row)
                                    : segment_row(index, last_bit(row + FIRST_ROWS), in_class, row);
}

static inline size_t row_parent(size_t row)
{
    return (row - 1) / ROW_FANOUT;
}

static inline uint64_t row_bit_in_parent(size_t row)
{
    return bit(ROW_NODES + (row - 1) % ROW_FANOUT);
}

ALWAYS_INLINE void hint_set(atom_u64 *word, uint64_t mask)
{
    uint64_t old = atom_load(word, SEQ_CST);
    while ((old & (mask | HINT_FLAG)) != mask && !atom_cas(word, &old, (old | mask) & ~HINT_FLAG)) {
    }
}

/*
 * Begins to clear a bit. Returns the word for hint_clear(), or 0 if the bit is clear or the word
 * changed. One try is enough, since a stale bit costs only time.
 */
ALWAYS_INLINE uint64_t hint_flag(atom_u64 *word, uint64_t mask)
{
    uint64_t old = atom_load(word, SEQ_CST);
    uint64_t flagged = (old + HINT_VERSION) | HINT_FLAG;
    return old & mask && atom_cas(word, &old, flagged) ? flagged : 0;
}

ALWAYS_INLINE void hint_clear(atom_u64 *word, uint64_t flagged, uint64_t mask)
{
    if (flagged) {
        atom_cas(word, &flagged, flagged & ~(mask | HINT_FLAG));
    }
}

/* Sets a node's bit in a class. Call it after the write that put the node in that class. */
ALWAYS_INLINE void index_hint(struct index *index, unsigned in_class, uint32_t node)
{
    expects(in_class < CLASS_SLAB_END);
    size_t row = node / ROW_NODES;
    atom_u64 *word = index_row(index, in_class, row);
    uint64_t old = atom_load(word, RELAXED);
    while (!atom_cas(word, &old, (old | bit(node % ROW_NODES)) + HINT_VERSION)) {
    }
    /* Always go on to the top: whoever set a bit before us may be frozen just above it. */
    if (row != 0) {
        for (; row > ROW_FANOUT; row = row_parent(row)) {
            hint_set(index_row(index, in_class, row_parent(row)), row_bit_in_parent(row));
        }
        hint_set(index_row(index, in_class, 0), bit(ROW_NODES - 1 + row));
    }
}

/* Clears the bit that leads to a row, if the row is empty. Returns whether its parent now is. */
ALWAYS_INLINE bool index_tidy_row(struct index *index, unsigned in_class, size_t row,
                                  const atom_u64 *word)
{
    atom_u64 *parent = row <= ROW_FANOUT ? index_row(index, in_class, 0)
                                         : index_row(index, in_class, row_parent(row));
    uint64_t flagged = hint_flag(parent, row_bit_in_parent(row));
    if ((uint32_t)atom_load(word, SEQ_CST) == 0) {
        hint_clear(parent, flagged, row_bit_in_parent(row));
    }
    return (uint32_t)flagged == row_bit_in_parent(row);
}

/* The class that a node's word is in, or INDEX_NO_CLASS if no search should find it. */
typedef unsigned index_class_fn(const void *context, uint64_t word);
#define INDEX_NO_CLASS 255U

/* Hints a node in the class that it is in now, and then no longer in `old_class`. */
ALWAYS_INLINE void index_move(struct index *index, uint32_t node, unsigned old_class,
                              index_class_fn *class_of, const void *context)
{
    size_t row = node / ROW_NODES;
    atom_u64 *word = index_row(index, old_class, row);
    uint64_t old = atom_load(word, SEQ_CST);
    unsigned now = class_of(context, atom_load(index_node(index, node), SEQ_CST));
    if (now != INDEX_NO_CLASS) {
        index_hint(index, now, node);
    }
    uint64_t cleared = old & ~bit(node % ROW_NODES);
    if (now != old_class && atom_cas(word, &old, cleared) && (uint32_t)cleared == 0) {
        while (row != 0 && index_tidy_row(index, old_class, row, word) && row > ROW_FANOUT) {
            row = row_parent(row);
            word = index_row(index, old_class, row);
        }
    }
}

/* A walk over the hinted nodes of one class. It clears the bits of rows that it finds empty. */
struct cursor {
    size_t row;
    uint32_t left; /* the row's bits that it has not visited */
};

ALWAYS_INLINE struct cursor cursor_start(const struct index *index, unsigned in_class)
{
    bool mapped = atom_load(&index->capacity, SEQ_CST) != 0;
    return (struct cursor){0, mapped ? (uint32_t)atom_load(index_row(index, in_class, 0), SEQ_CST)
                                     : 0};
}

/* Moves from a row that is used up to its parent. */
void cursor_ascend(struct cursor *cursor, struct index *index, unsigned in_class);

ALWAYS_INLINE bool cursor_next(struct cursor *cursor, struct index *index, unsigned in_class,
                               uint32_t *node)
{
    for (;;) {
        if (cursor->left == 0) {
            if (cursor->row == 0) {
                return false;
            }
            struct cursor copy = *cursor; /* so that the original can stay in registers */
            cursor_ascend(&copy, index, in_class);
            *cursor = copy;
            continue;
        }
        unsigned position = first_bit(cursor->left);
        cursor->left &= cursor->left - 1;
        if (position < ROW_NODES) {
            *node = (uint32_t)(cursor->row * ROW_NODES + position);
            return true;
        }
        cursor->row = cursor->row * ROW_FANOUT + position - ROW_NODES + 1;
        cursor->left = (uint32_t)atom_load(index_row(index, in_class, cursor->row), SEQ_CST);
    }
}

/* Puts a word in a vacant node. The caller then moves the node out of INDEX_VACANT. */
uint32_t index_occupy(struct index *index, uint64_t word, index_class_fn *class_of,
                      const void *context);

#endif
