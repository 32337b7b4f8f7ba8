/* The scenarios that have registered themselves. The set is complete before main() starts. */
#ifndef STRESS_REGISTRY_H
#define STRESS_REGISTRY_H

#include "scenario.h"

/* In the order of their names; NULL past the last. */
const scenario_t *scenario_at(size_t index);

#endif
