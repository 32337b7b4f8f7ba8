#include "registry.h"

#include <string.h>

static const scenario_t *scenarios[MAX_SCENARIOS];
static size_t count;

void scenario_register(const scenario_t *scenario)
{
    if (count == MAX_SCENARIOS) {
        fault("there are more than %d scenarios", MAX_SCENARIOS);
    }
    size_t place = count++;
    for (; place > 0 && strcmp(scenarios[place - 1]->name, scenario->name) > 0; place--) {
        scenarios[place] = scenarios[place - 1];
    }
    scenarios[place] = scenario;
}

const scenario_t *scenario_at(size_t index)
{
    return index < count ? scenarios[index] : NULL;
}

const scenario_t *scenario_named(const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(scenarios[i]->name, name) == 0) {
            return scenarios[i];
        }
    }
    return NULL;
}
