/* The result of a run, as text or JSON. Nothing else reaches standard output. */
#ifndef STRESS_REPORT_H
#define STRESS_REPORT_H

#include "options.h"

/* A run has failed if the tally has a fault. The command that repeats it is then printed too. */
void report(const options_t *options, double seconds);

#endif
