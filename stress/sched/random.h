/* Seeded choices. */
#ifndef SCHED_RANDOM_H
#define SCHED_RANDOM_H

#include "support/splitmix.h"

#include <stddef.h>
#include <stdint.h>

static inline size_t random_below(uint64_t *state, size_t bound)
{
    return splitmix_next(state) % bound;
}

#endif
