/*
 * Random numbers that a seed reproduces on any machine.
 */
#ifndef RMH_TEST_RANDOM_H
#define RMH_TEST_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct random {
    uint64_t state;
} random_t;

/* A generator seeded from RMH_TEST_SEED, or with 1. Prints the seed. */
random_t random_from_environment(void);

uint64_t random_next(random_t *random);

/* From 0 to `bound` - 1. */
size_t random_below(random_t *random, size_t bound);

/* From 1 to 2^`max_bits`, with small sizes as likely as large ones. */
size_t random_size(random_t *random, unsigned max_bits);

#endif
