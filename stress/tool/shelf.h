/* The blocks that one worker holds, and the moves that scenarios make with them. */
#ifndef STRESS_SHELF_H
#define STRESS_SHELF_H

#include "scenario.h"

enum {
    SHELF_SLOTS = 128
};

typedef struct shelf {
    held_t slots[SHELF_SLOTS];
} shelf_t;

/* Replaces `count` blocks at random, a few with an alignment or with RMH_NO_WAIT. */
void shelf_churn(worker_t *worker, shelf_t *shelf, unsigned count);

/* Replaces the first `count` blocks with blocks of one size, until one is refused. */
void shelf_fill(worker_t *worker, shelf_t *shelf, unsigned count);

void shelf_empty(worker_t *worker, shelf_t *shelf);

/* Hooks that keep a shelf per worker in the round's state, so the audit sees live blocks. */
void shelves_setup(worker_t *worker);
void shelves_teardown(worker_t *worker);
shelf_t *shelf_of(const worker_t *worker);

#endif
