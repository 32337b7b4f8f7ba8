/*
 * Runs: lock-free claims on stretches of a bitmap, found by first fit in time linear in its length.
 *
 * A set bit belongs to exactly one claim. A claim sets its words in ascending order, so of two
 * that collide one goes on; the other rolls back, and until then its bits look taken.
 */
#ifndef ATOMICS_RUNS_H
#define ATOMICS_RUNS_H

#include "atomics/atomic.h"

#define NOT_FOUND SIZE_MAX

struct runs {
    atom_u64 *words; /* zeroed at first */
    size_t length;   /* in bits */
};

/* Sets the first `count` clear bits that start at a multiple of `alignment`, and says where. */
size_t runs_claim(struct runs *runs, size_t count, size_t alignment);

/* Clears bits that the caller has claimed. */
void runs_release(struct runs *runs, size_t start, size_t count);

#endif
