/*
 * A sample: the named figures of one measurement.
 *
 * As text it is one "name value" line per figure. That is how it travels from
 * the process that measured, which is always this same program.
 */
#ifndef BENCH_SAMPLE_H
#define BENCH_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    SAMPLE_FIGURES = 32
};

typedef struct figure {
    char name[48];
    double value;
} figure_t;

typedef struct sample {
    char skipped[160]; /* why the contender cannot run here; empty if it can */
    size_t count;
    figure_t figures[SAMPLE_FIGURES];
} sample_t;

/* `name` has no spaces. */
void sample_add(sample_t *sample, const char *name, double value);

bool sample_has(const sample_t *sample, const char *name);

/* Fails if there is no such figure. */
double sample_get(const sample_t *sample, const char *name);

/* Multiplies a figure, which must exist. */
void sample_scale(sample_t *sample, const char *name, double factor);

void sample_write(const sample_t *sample, FILE *file);
void sample_read(sample_t *sample, FILE *file);

#endif
