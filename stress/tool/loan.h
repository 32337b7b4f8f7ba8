/* Ranges that the tool owns and a heap adopts. Each must still be whole once the heap is gone. */
#ifndef STRESS_LOAN_H
#define STRESS_LOAN_H

#include "scenario.h"

typedef struct loan loan_t;

/* One thread at a time may lend. The tool itself registers the range if `flags` say so. */
void loan_make(subject_t *subject, size_t length, unsigned flags);

size_t loans_bytes(const loan_t *loans);

/* Call it after the heap is destroyed. */
void loans_recall(subject_t *subject);

#endif
