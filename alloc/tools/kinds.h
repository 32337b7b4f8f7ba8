/* Kinds of registration other than UCX: tries each device that a probe finds with a heap. */
#ifndef TOOLS_KINDS_H
#define TOOLS_KINDS_H

#include "alloc/tools/probe.h"

#include <stdio.h>

struct kind {
    const char *name;
    void (*probe)(probe_fn *found, void *context); /* NULL if the kind was not built */
};

/* Ends with one that has no name. */
extern const struct kind KINDS[];

/* Registers `size`, or the most that a pool can have, with each device, and prints a row for it. */
void kind_try(FILE *out, const struct kind *kind, size_t size);

#endif
