/* A generator whose seed gives the same numbers everywhere: SplitMix64. */
#ifndef SCHED_RANDOM_H
#define SCHED_RANDOM_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline size_t random_below(uint64_t *state, size_t bound)
{
    return scramble(*state += UINT64_C(0x9e3779b97f4a7c15)) % bound;
}

#endif
