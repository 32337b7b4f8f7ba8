/* Arithmetic on plain words. */
#ifndef ATOMICS_BITS_H
#define ATOMICS_BITS_H

#include <stddef.h>
#include <stdint.h>

enum {
    WORD_BITS = 64
};

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

static inline uint64_t bit(size_t index)
{
    return UINT64_C(1) << (index % WORD_BITS);
}

/* The lowest `count` bits, for a count from 1 to 64. */
static inline uint64_t low_bits(size_t count)
{
    return UINT64_MAX >> ((WORD_BITS - count) % WORD_BITS);
}

/* The index of the lowest and the highest set bit of a word that is not 0. */
static inline unsigned first_bit(uint64_t word)
{
    return (unsigned)__builtin_ctzll(word);
}

static inline unsigned last_bit(uint64_t word)
{
    return (WORD_BITS - 1) ^ (unsigned)__builtin_clzll(word);
}

static inline unsigned count_bits(uint64_t word)
{
    return (unsigned)__builtin_popcountll(word);
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t unit)
{
    return value / unit + (value % unit != 0);
}

static inline size_t round_up(size_t value, size_t unit)
{
    return divide_up(value, unit) * unit;
}

static inline size_t round_down(size_t value, size_t unit)
{
    return value - value % unit;
}

#endif
