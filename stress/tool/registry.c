#include "registry.h"

registry_t scenario_registry = {.noun = "scenario", .sorted = true};

const scenario_t *scenario_at(size_t index)
{
    return index < scenario_registry.count ? scenario_registry.entries[index].definition : NULL;
}
