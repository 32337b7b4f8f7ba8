/* The middle and spread of repeated samples, by measures that a few outliers cannot move. */
#ifndef BENCH_SUMMARY_H
#define BENCH_SUMMARY_H

#include <stddef.h>

typedef struct summary {
    double median;
    double spread; /* half the interquartile range, as a fraction of the median */
} summary_t;

/* Sorts `values`, of which there is at least one. */
summary_t summarise(double *values, size_t count);

#endif
