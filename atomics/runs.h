/*
 * Runs: lock-free claims on stretches of a bitmap, found by first fit.
 *
 * A set bit belongs to exactly one claim. A claim sets its words in ascending order, so of two
 * that collide one goes on; the other rolls back, and until then its bits look taken.
 */
#ifndef ATOMICS_RUNS_H
#define ATOMICS_RUNS_H

#include "atomics/summary.h"

/*
 * The summary has the length of a clear stretch only up to some reach, and SUMMARY_MAX for a longer
 * one. The reach bounds the work of a release, so it grows only as far as searches need.
 */
enum {
    RUNS_REACH_MIN = 1024,
    RUNS_REACH_MAX = 16384,
};

struct runs {
    struct summary summary; /* per group, the longest clear stretch from any of its bits */
    atom_u64 *words;
    size_t length;
    atom_u64 reach;
};

/* `memory` is bitmap_words_with_summary(length) zeroed words. */
void runs_init(struct runs *runs, size_t length, atom_u64 *memory);

/*
 * The lowest start of `count` clear bits for which `origin + start` is a multiple of `alignment`,
 * a power of two; or NOT_FOUND. Claims nothing.
 */
size_t runs_find(struct runs *runs, size_t count, size_t alignment, size_t origin);

/* A quick test that runs_find() is worth calling. */
static inline bool runs_may_fit(const struct runs *runs, size_t count)
{
    unsigned bound = summary_bound(&runs->summary);
    return bound >= count || bound == SUMMARY_MAX;
}

/* Sets all of [start, start + count), or if any of it is taken, none. */
bool runs_claim(struct runs *runs, size_t start, size_t count);

/* Clears bits that the caller has claimed. */
void runs_release(struct runs *runs, size_t start, size_t count);

/* The first bit at or after `from` that is taken, or that is clear; else the bitmap's length. */
size_t runs_next_taken(const struct runs *runs, size_t from);
size_t runs_next_clear(const struct runs *runs, size_t from);

struct stretch {
    size_t start;
    size_t length;
};

/* Moves on to the next clear stretch, if there is one. The first follows a zeroed `stretch`. */
bool runs_next_stretch(const struct runs *runs, struct stretch *stretch);

/* Whether a search would come to every clear stretch. True whenever no release is under way. */
bool runs_reachable(const struct runs *runs);

#endif
