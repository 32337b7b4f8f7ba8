/* A layout: the pages of a heap's only pool as a row of pieces, each a block or a hole. */
#ifndef SCHED_LAYOUT_H
#define SCHED_LAYOUT_H

#include "case.h"

/* Fills the heap from its first page. Lengths are in pages, and a negative one is a hole. */
#define LAY_OUT(...) lay_out((const int[]){__VA_ARGS__}, sizeof(int[]){__VA_ARGS__} / sizeof(int))

/* The holes are made in order, so the last is at the head of its list. */
void lay_out(const int *lengths, size_t count);

/* Frees a piece, by its place in the row. */
void give_piece(size_t place);

/* For a `setup`: frees a piece that has no free neighbour into a shard (homes.h). */
void give_piece_to(size_t place, size_t shard);

char *piece_address(size_t place);

/* Takes whole pages, and never waits. */
void *take_pages(size_t pages, unsigned tolerated);

/*
 * For a case's only taker: asks for the longest run that holes and finished frees make. Only a free
 * that overlaps the call excuses a refusal, and then no single piece may give RMH_ERR_FULL.
 */
void take_longest_run(void);

#endif
