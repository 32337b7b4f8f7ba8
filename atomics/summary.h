/*
 * Summary: a tree that steers a search past the groups of a bitmap that cannot satisfy it.
 *
 * Each node holds an upper bound on what the groups below it offer. A bound may be too high. It is
 * too low only while some thread is between improving a group and the end of its summary_raise(),
 * and then only by what that thread added. Searches lower bounds, but hide nothing in doing so,
 * wherever they stop.
 */
#ifndef ATOMICS_SUMMARY_H
#define ATOMICS_SUMMARY_H

#include "atomics/atomic.h"

enum {
    GROUP_BITS = 512, /* one cache line of the bitmap */
    SUMMARY_MAX = UINT16_MAX,
};

#define NOT_FOUND SIZE_MAX

struct summary {
    atom_u64 *nodes; /* the root, then level after level; the last level has a node per group */
    uint32_t first_group;
    uint32_t node_count;
};

/* What a search is for. Embed it in a struct that holds the rest. */
struct summary_query {
    unsigned need; /* groups that offer less are passed over */
    size_t (*find)(struct summary_query *query, size_t group);      /* a position, or NOT_FOUND */
    unsigned (*measure)(struct summary_query *query, size_t group); /* what the group offers now */
};

/* The zeroed words that summary_init() needs for a bitmap of this length. */
size_t summary_words(size_t bits);
void summary_init(struct summary *summary, size_t bits, atom_u64 *memory);

/* Call it after the sequentially consistent write that made `group` offer `value`. */
void summary_raise(struct summary *summary, size_t group, unsigned value);

/* The first position that `query` finds, in the order of the groups, or NOT_FOUND. */
size_t summary_search(struct summary *summary, struct summary_query *query);

/* The bound on all groups. */
static inline unsigned summary_bound(const struct summary *summary)
{
    return atom_load(&summary->nodes[0], SEQ_CST) & SUMMARY_MAX;
}

/* The most that a search could need and still reach `group`. */
unsigned summary_reach(const struct summary *summary, size_t group);

#endif
