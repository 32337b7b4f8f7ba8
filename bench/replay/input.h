/*
 * A user's workload, read from CSV: a size histogram or a trace of lifetimes or of calls.
 *
 * Entries are sorted, so the order of the file's rows changes nothing.
 */
#ifndef BENCH_REPLAY_INPUT_H
#define BENCH_REPLAY_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SIZE_BITS = 39,
    MAX_ROWS = 10000000
};

#define MAX_BLOCK_BYTES ((UINT64_C(1) << SIZE_BITS) - 1)
#define BLOCK_LIMIT "512 GiB"

/* -1, 0 or 1, for sorting. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef struct entry {
    uint64_t size;
    uint64_t lower, upper; /* in a trace */
    uint64_t alignment;    /* likewise; a power of two, or 0 */
    double rate, live;     /* in a histogram; a missing one copies the other */
} entry_t;

typedef struct input {
    bool is_trace;
    entry_t *entries; /* for free(), even after an error */
    size_t count;
    size_t left_out;       /* rare sizes over 1 GiB, in a histogram */
    double left_out_share; /* of the live bytes */
    const char *warning;   /* NULL, or why the trace may lack some of the workload */
    bool is_broken;        /* it surely does */
    char error[4500];      /* "FILE:LINE: cause" */
} input_t;

bool input_read(const char *path, input_t *input);

#endif
