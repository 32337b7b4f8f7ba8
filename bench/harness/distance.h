/*
 * How far apart two threads' cores are: the time for a cache line to go there and back.
 *
 * A host may move virtual cores between its caches at any time. That changes this figure several
 * times over, and with it every time in which threads share lines.
 */
#ifndef BENCH_DISTANCE_H
#define BENCH_DISTANCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. */
typedef struct rally {
    _Alignas(128) _Atomic uint64_t strokes;
} rally_t;

/* Two threads call this together, of which one `serves`. That one gets the nanoseconds. */
double distance_measure(rally_t *rally, bool serves);

#endif
