/*
 * Scripts: sizes and slots, drawn before timing starts and replayed in a loop.
 *
 * A step's `old_size` is the size that the loop last put in its slot, so a
 * sized free costs the timed code no bookkeeping.
 */
#ifndef BENCH_SCRIPT_H
#define BENCH_SCRIPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Too many steps for a branch predictor to learn, and few enough to stay in the L2 cache. */
enum {
    SCRIPT_STEPS = 32768
};
enum {
    KIB = 1024,
    MIB = 1024 * KIB
};

/* Slots are drawn uniformly, and sizes from `least` to `most` inclusive. */
typedef struct shape {
    uint32_t slots;
    uint32_t least;
    uint32_t most;
    bool log_uniform; /* every doubling of size is as likely as any other; else every size is */
} shape_t;

typedef struct step {
    uint32_t slot;
    uint32_t size;
    uint32_t old_size;
} step_t;

typedef struct script {
    uint32_t slots;
    uint32_t unvisited_size; /* of a slot that no step names */
    step_t steps[SCRIPT_STEPS];
} script_t;

void script_draw(script_t *script, shape_t shape, uint64_t seed);

/* The size in each slot just before the step at `position`. The caller frees the array. */
uint32_t *script_sizes_at(const script_t *script, size_t position);

/* From `least` to `most` inclusive. Any value is a good first `state`. */
uint32_t random_between(uint64_t *state, uint32_t least, uint32_t most);

uint32_t random_size(uint64_t *state, shape_t shape);
double mean_size(shape_t shape);

#endif
