/*
 * The reserved range of an expandable heap. All of it stays mapped from opening to closing, so no
 * other mapping can land inside; what no pool holds is inaccessible and takes no memory. Stretches
 * are claimed in a lock-free bitmap, so any number of threads may commit and give back at once.
 */
#ifndef ALLOC_RANGE_H
#define ALLOC_RANGE_H

#include "atomics/runs.h"

/* A zeroed range has no room. */
struct range {
    char *start;
    size_t length;
    struct runs taken;
};

/* Reserves addresses for a heap with that cap. Leaves the range zeroed if the system refuses. */
void range_open(struct range *range, size_t max_bytes);
void range_close(struct range *range);

/* Untouched, writable memory, or NULL. */
void *range_commit(struct range *range, size_t length);
void range_give_back(struct range *range, void *start, size_t length);

#endif
