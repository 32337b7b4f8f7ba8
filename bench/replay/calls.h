/* Pairs a trace's calls into lifetimes. A block that is never freed lives past the last call. */
#ifndef BENCH_REPLAY_CALLS_H
#define BENCH_REPLAY_CALLS_H

#include "input.h"

typedef enum verb {
    VERB_ALLOC,
    VERB_RESIZE,
    VERB_FREE,
    VERBS
} verb_t;

typedef struct recorded_call {
    uint64_t block, time, size, alignment;
    uint32_t line;
    verb_t verb;
} recorded_call_t;

/* VERBS if the word is none of them. */
verb_t verb_named(const char *word);

/*
 * Sorts the calls, and gives `input` a lifetime for each alloc and resize. Returns NULL, or what is
 * wrong with the call at `line`.
 */
const char *calls_pair(recorded_call_t *calls, size_t count, input_t *input, size_t *line);

#endif
