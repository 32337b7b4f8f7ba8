/* Seeded choices, by SplitMix64. */
#include "scenario.h"

uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return (uint64_t)(((__uint128_t)random_next(state) * bound) >> 64);
}

size_t random_size(worker_t *worker)
{
    size_t min = worker->round->min_size;
    size_t max = worker->round->max_size;
    unsigned doublings = (unsigned)(__builtin_clzl(min) - __builtin_clzl(max));
    size_t high = max >> random_below(&worker->random, doublings ? doublings : 1);
    size_t low = high / 4 > min ? high / 4 : min;
    return low + random_below(&worker->random, high - low + 1);
}
