/* Runs rounds of the chosen scenarios. A round's settings follow from its seed and the options. */
#ifndef STRESS_RUNNER_H
#define STRESS_RUNNER_H

#include "options.h"

/* Returns only if there was no fault. */
void run_all(const options_t *options);

#endif
