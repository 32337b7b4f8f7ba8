/*
 * SplitMix64, by Steele, Lea and Flood: a seed gives the same numbers on any machine.
 *
 * The tests, the stress tools and the benchmarks all draw from it, so it depends on nothing.
 */
#ifndef SUPPORT_SPLITMIX_H
#define SUPPORT_SPLITMIX_H

#include <stdint.h>

/* Also serves as a hash. */
static inline uint64_t splitmix_scramble(uint64_t bits)
{
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Any value is a good first `state`. */
static inline uint64_t splitmix_next(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    return splitmix_scramble(*state);
}

#endif
