/*
 * Measuring in a fresh process, by way of `rmh-bench run`.
 *
 * No sample inherits another's heap, threads or malloc, and the luck of one
 * address-space layout shows up as spread instead of bias.
 */
#ifndef BENCH_SPAWN_H
#define BENCH_SPAWN_H

#include "measure.h"

/*
 * Returns false if the process failed, having said why. A skipped sample is no failure, and nor is
 * a process killed for outlasting its limit and grace: that leaves only add_conditions()'s figures.
 */
bool spawn_measure(const plan_t *plan, sample_t *sample);

#endif
