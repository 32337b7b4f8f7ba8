/* Ranges that the tool owns and a heap adopts. Each must still be whole once the heap is gone. */
#ifndef STRESS_ADOPTED_H
#define STRESS_ADOPTED_H

#include "scenario.h"

typedef struct adopted adopted_t;

/* One thread at a time may add. The tool itself registers the range if `flags` say so. */
void adopted_add(subject_t *subject, size_t length, unsigned flags);

size_t adopted_bytes(const adopted_t *ranges);

/* Call it after the heap is destroyed. */
void adopted_release_all(subject_t *subject);

#endif
