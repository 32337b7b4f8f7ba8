/*
 * A tape: the calls that replay a workload, the same for every contender.
 *
 * It frees every block that it allocates. It lies in a memory file, which child processes map.
 */
#ifndef BENCH_REPLAY_TAPE_H
#define BENCH_REPLAY_TAPE_H

#include "input.h"

enum {
    MAX_LIVE_BLOCKS = 5000000,
    DEFAULT_LIVE_BYTES = 64 << 20,
    ROUNDING_BYTES = 64,
    BLOCK_BITS = 63 - SIZE_BITS
};

typedef struct call {
    uint64_t block : BLOCK_BITS; /* no two live blocks have the same number */
    uint64_t frees : 1;
    uint64_t size : SIZE_BITS;
} call_t;

/* The most that is live at once. */
typedef struct peak {
    size_t requested_bytes;
    size_t rounded_bytes; /* each block rounded up to ROUNDING_BYTES or its alignment */
    size_t step;          /* at which the requested bytes peak */
} peak_t;

typedef struct tape {
    int file;
    bool is_trace;
    bool bounded;   /* MAX_LIVE_BLOCKS kept it below the live bytes that were asked for */
    double seconds; /* the least that a sample times */
    size_t blocks;
    size_t timed_from, timed_to;
    peak_t peak;
    size_t least_size, most_size, most_alignment;
    size_t count;
    call_t steps[]; /* in a trace, a byte for each block follows: its alignment's logarithm */
} tape_t;

/* 1 if the block asks for none. */
static inline size_t tape_alignment(const tape_t *tape, call_t step)
{
    const uint8_t *logarithms = (const uint8_t *)&tape->steps[tape->count];
    return tape->most_alignment > 1 ? (size_t)1 << logarithms[step.block] : 1;
}

/*
 * With `live_bytes` 0, a trace keeps its sizes and a histogram gets the default. `seconds` alone
 * sets how many blocks arrive in the timed part of a histogram.
 */
const tape_t *tape_make(const input_t *input, size_t live_bytes, double seconds);
const tape_t *tape_open(int file);

/* Over the steps before `to`. */
peak_t tape_peak(const tape_t *tape, size_t to);

#endif
