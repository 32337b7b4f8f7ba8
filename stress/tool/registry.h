/* The scenarios that have registered themselves. The set is complete before main() starts. */
#ifndef STRESS_REGISTRY_H
#define STRESS_REGISTRY_H

#include "scenario.h"

enum {
    MAX_SCENARIOS = 32
};

/* Both return NULL if there is no such scenario. */
const scenario_t *scenario_at(size_t index);
const scenario_t *scenario_named(const char *name);

#endif
