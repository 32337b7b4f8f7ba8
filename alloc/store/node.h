/*
 * Nodes: one for each hole, named by number.
 *
 * A node's `run` is the truth about its hole, so a CAS that succeeds on that word owns the pages
 * that it removes, whatever happened in between. Any thread may cut from the front of a run, or
 * clear it. Only the editor of the node's shard (shard.h) may grow a run, or write the other
 * fields.
 *
 * Nodes are mapped with the pools and stay until the heap is destroyed, so a stale number is safe
 * to follow. Node 0 never has a hole.
 */
#ifndef ALLOC_NODE_H
#define ALLOC_NODE_H

#include "alloc/store/pool.h"

enum {
    LENGTH_BITS = 28, /* a run's word is its first page, over this many bits of its length less 1 */
    HOLE_CLASSES = 8 * (LENGTH_BITS - 2) + 1,
    CHUNK_NODES = 1 << 16,
    NODE_CHUNKS = 1 << 16,
    NODE_BATCH = SEAM_SMALLER(32, 2), /* spare nodes enter and leave a shard this many at a time */
};

struct node {
    atom_u64 run;                /* 0 if the node has no hole */
    _Atomic uint32_t next;       /* in its class's list, or among spare nodes */
    _Atomic uint32_t next_dirty; /* not 0 while it waits to be relisted */
    uint32_t previous;
    uint32_t listed_pages;  /* the length that its shard counts it at */
    uint32_t ceiling;       /* if not 0: no hole from here to the end of the list is this long, */
    uint8_t ceiling_shift;  /* counting from a page that is a multiple of 2 to this power */
    uint8_t listed_class;   /* 0 if it is in no list */
    _Atomic uint16_t shard; /* 0 if it is in none */
};

/* Starts zeroed. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off readers' lines. */
struct nodes {
    atom_u64 capacity; /* the nodes that are mapped */
    atom_u64 used;     /* of those, how many have ever been handed to a shard */
    atom_u64 returned; /* a stack of nodes that shards had to spare: a version, over its top node */
    _Alignas(CACHE_LINE) _Atomic(struct node *) chunks[NODE_CHUNKS];
};

/* A node, and its run as it was read. */
struct hole {
    uint32_t node;
    uint64_t word;
};

ALWAYS_INLINE struct node *node_at(const struct nodes *nodes, uint32_t number)
{
    /* Relaxed: a thread learns a number by acquiring from one that saw `capacity` cover it. */
    return atom_load(nodes->chunks + number / CHUNK_NODES, RELAXED) + number % CHUNK_NODES;
}

ALWAYS_INLINE struct hole hole_of_node(const struct nodes *nodes, uint32_t number)
{
    return (struct hole){number, atom_load(&node_at(nodes, number)->run, SEQ_CST)};
}

static inline uint64_t run_word(struct run run)
{
    expects(run.first < run.end);
    return run.first << LENGTH_BITS | (run_length(run) - 1);
}

/* The pages in a hole, whose word must not be 0. */
static inline size_t word_length(uint64_t word)
{
    return (word & low_bits(LENGTH_BITS)) + 1;
}

/* The word 0 gives page 0 alone, which is in no pool. */
static inline struct run word_run(uint64_t word)
{
    return (struct run){word >> LENGTH_BITS, (word >> LENGTH_BITS) + word_length(word)};
}

/* What is left of a hole once its pages before `end` have been cut off. */
static inline uint64_t word_from(uint64_t word, size_t end)
{
    return end == word_run(word).end ? 0 : run_word((struct run){end, word_run(word).end});
}

/* A hole's pages from the first that is a multiple of `alignment`, which is a power of two. */
ALWAYS_INLINE size_t word_room(uint64_t word, size_t alignment)
{
    size_t skipped = -word_run(word).first & (alignment - 1);
    return word != 0 && skipped < word_length(word) ? word_length(word) - skipped : 0;
}

/* Each length up to 16 has a class of its own, and from there on each doubling has 8. */
static inline unsigned class_of_length(size_t pages)
{
    unsigned shift = last_bit(pages | 8) - 3;
    return 8 * shift + (unsigned)(pages >> shift);
}

static inline size_t class_shortest(unsigned hole_class)
{
    return hole_class < 8 ? hole_class : (size_t)(8 + hole_class % 8) << (hole_class / 8 - 1);
}

static inline size_t class_longest(unsigned hole_class)
{
    return class_shortest(hole_class + 1) - 1;
}

/* Maps at least that many nodes in all. False if the system refuses. */
bool nodes_reserve(struct nodes *nodes, size_t count);
void nodes_destroy(struct nodes *nodes);
size_t nodes_resident_bytes(const struct nodes *nodes);

/* Gives a shard NODE_BATCH nodes. Returns the first; `next` leads to the others, and then is 0. */
uint32_t nodes_take_batch(struct nodes *nodes, uint16_t shard);

/* Takes back NODE_BATCH nodes from the front of such a list. Returns the rest of the list. */
uint32_t nodes_return_batch(struct nodes *nodes, uint32_t first);

#endif
