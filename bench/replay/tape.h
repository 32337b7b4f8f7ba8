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
    DEFAULT_LIVE_BYTES = 64 << 20
};

typedef struct call {
    uint32_t block;
    uint32_t size : 31;
    uint32_t frees : 1;
} call_t;

typedef struct tape {
    int file;
    bool is_trace;
    bool bounded; /* MAX_LIVE_BLOCKS kept it below the live bytes that were asked for */
    size_t blocks;
    size_t timed_from, timed_to;
    size_t peak_step;
    size_t peak_bytes; /* each block rounded up to 64 B */
    size_t least_size, most_size;
    size_t count;
    call_t steps[];
} tape_t;

/* With `live_bytes` 0, a trace keeps its sizes and a histogram gets the default. */
const tape_t *tape_make(const input_t *input, size_t live_bytes);
const tape_t *tape_open(int file);

#endif
