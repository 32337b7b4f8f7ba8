/* A layout: the pages of a heap's only pool as a row of pieces, each a block or a hole. */
#ifndef SCHED_LAYOUT_H
#define SCHED_LAYOUT_H

#include "case.h"

/* Fills the heap from its first page. Lengths are in pages, and a negative one is a hole. */
#define LAY_OUT(...) lay_out((const int[]){__VA_ARGS__}, sizeof(int[]){__VA_ARGS__} / sizeof(int))

/* The holes are made in order, so they get the nodes of the index from 0 up. */
void lay_out(const int *lengths, size_t count);

/* Frees a piece, by its place in the row. */
void give_piece(size_t place);

/* Takes whole pages, and never waits. */
void *take_pages(size_t pages, unsigned tolerated);

/*
 * For a case's only drainer: asks for the longest run that holes and finished frees make. The heap
 * is not full, so it may be told RMH_ERR_AGAIN at worst.
 */
void take_longest_run(void);

#endif
