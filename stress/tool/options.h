/* The command line. Options that have been parsed are valid. */
#ifndef STRESS_OPTIONS_H
#define STRESS_OPTIONS_H

#include "scenario.h"

enum {
    MAX_THREADS = 1024,
    MAX_THREAD_COUNTS = 32,
    EXIT_USAGE = 2
};

typedef struct options {
    const scenario_t *scenario; /* NULL means all */
    const scenario_t *peer;     /* set in a process from spawn_peer */
    unsigned threads[MAX_THREAD_COUNTS];
    size_t thread_counts;
    double duration;
    double timeout;
    uint64_t seed;
    size_t min_size; /* these three are 0 if the scenarios choose */
    size_t max_size;
    size_t cap;
    uint64_t min_operations;
    bool use_ucx;
    bool require_paths;
    bool json;
} options_t;

/* Exits after --help, --list or a mistake. */
options_t options_parse(int argc, char **argv);

#endif
