/*
 * A user's workload, read from CSV: a size histogram or a trace of lifetimes.
 *
 * Entries are sorted, so the order of the file's rows changes nothing.
 */
#ifndef BENCH_REPLAY_INPUT_H
#define BENCH_REPLAY_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_BLOCK_BYTES = 1 << 30,
    MAX_ENTRIES = 5000000
};

typedef struct entry {
    uint64_t size;
    uint64_t lower, upper; /* in a trace */
    double rate, live;     /* in a histogram; a missing one copies the other */
} entry_t;

typedef struct input {
    bool is_trace;
    entry_t *entries; /* for free(), even after an error */
    size_t count;
    size_t left_out;       /* sizes past the limit */
    double left_out_share; /* of the live bytes */
    char error[4500];      /* "FILE:LINE: cause" */
} input_t;

bool input_read(const char *path, input_t *input);

#endif
