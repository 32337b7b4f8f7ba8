/* The costs of the remote half. Each call takes one sample, and a process makes one call. */
#ifndef BENCH_COSTS_H
#define BENCH_COSTS_H

#include "lending.h"

typedef struct descriptor_costs {
    double describe_ns;
    double resolve_ns;
    double unpack_ns; /* unpacking and destroying a key, which resolving saves */
} descriptor_costs_t;

typedef struct collection_costs {
    double pass_ns;  /* one collection of one batch */
    double block_ns; /* the owner's time to allocate, lend and collect a block, amortised */
    size_t registered_bytes;
} collection_costs_t;

/* Each figure is timed for at least `seconds`. */
descriptor_costs_t measure_descriptors(double seconds);
collection_costs_t measure_collection(const lending_t *design, size_t live, double seconds);

#endif
