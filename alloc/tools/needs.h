/* Needs: what a heap takes, set against the host's limits, with a remedy for each that is short. */
#ifndef TOOLS_NEEDS_H
#define TOOLS_NEEDS_H

#include "alloc/tools/host.h"

#include <stdbool.h>
#include <stdio.h>

struct needs {
    size_t heap_bytes; /* the cap; if there is none, the size that the trial asked for */
    bool capped;
    size_t workers;
    size_t nics;
    bool relaxed;      /* UCX is expected to use relaxed PCIe ordering */
    size_t registered; /* by the trial */
    size_t pinned;     /* by the trial, as the kernel counts it */
    bool uses_system_v;
    bool uses_posix;
};

void needs_print_locked(FILE *out, const struct needs *needs);

void needs_print_notes(FILE *out, const struct needs *needs, const struct limits *limits);

#endif
