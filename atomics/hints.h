/*
 * Hints: a lock-free set of positions that may be worth a visit.
 *
 * A set bit may be stale. Whoever makes a position worth visiting sets its bit afterwards, and a
 * visitor clears the bit before looking. So a clear bit is wrong only while one of them is between
 * those two steps.
 */
#ifndef ATOMICS_HINTS_H
#define ATOMICS_HINTS_H

#include "atomics/summary.h"

struct hints {
    struct summary summary; /* 1 for a group that may have a bit set */
    atom_u64 *words;
};

/* `memory` is bitmap_words_with_summary(length) zeroed words, and is not touched here. */
void hints_init(struct hints *hints, size_t length, atom_u64 *memory);

void hints_set(struct hints *hints, size_t position);

/* The lowest position whose bit is set, or NOT_FOUND. */
size_t hints_find(struct hints *hints);

void hints_clear(struct hints *hints, size_t position);

/* Whether the bit is set and a search would come to it. */
bool hints_reachable(const struct hints *hints, size_t position);

#endif
