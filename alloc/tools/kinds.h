/* Kinds of registration other than UCX: tries a heap on each device that a kind's probe finds. */
#ifndef TOOLS_KINDS_H
#define TOOLS_KINDS_H

#include "alloc/tools/probe.h"

#include <stdio.h>

struct kind {
    const char *name;
    void (*probe)(probe_fn *found, void *context); /* NULL if the kind was not built */
};

/* The last entry has a NULL name. */
extern const struct kind KINDS[];

/* Registers `size`, or the most that a pool can have, with each device, and prints a row for it. */
void kind_try(FILE *out, const struct kind *kind, size_t size);

#endif
