/* The contenders and workloads in this program. Each enrols itself before main() starts. */
#ifndef BENCH_REGISTRY_H
#define BENCH_REGISTRY_H

#include "support/registry.h"

extern registry_t contenders;
extern registry_t workloads;

/* Refuses a name that is not there. */
const void *registry_find(const registry_t *registry, const char *name);

#endif
