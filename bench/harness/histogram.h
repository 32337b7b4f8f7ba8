/*
 * A log-linear histogram of durations, for one thread at a time. Zeroed, it is empty.
 *
 * A percentile is never below the true one, and at most 1/64 above it. Values
 * under 128 and the maximum are exact.
 */
#ifndef BENCH_HISTOGRAM_H
#define BENCH_HISTOGRAM_H

#include <stdint.h>

enum {
    HISTOGRAM_PRECISION_BITS = 6,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS
};

typedef struct histogram {
    uint64_t total;
    uint64_t max;
    uint64_t counts[HISTOGRAM_BUCKETS];
} histogram_t;

void histogram_add(histogram_t *histogram, uint64_t value);

/*
 * Adds a call that held its caller up, and the calls that fell due meanwhile, one every
 * `interval` (above 0): value, value - interval, and so on while that is above 0.
 */
void histogram_add_backlog(histogram_t *histogram, uint64_t value, uint64_t interval);

void histogram_merge(histogram_t *into, const histogram_t *from);

/* The least value that `per_million` millionths of the values do not exceed; 0 if empty. */
uint64_t histogram_percentile(const histogram_t *histogram, uint32_t per_million);

#endif
