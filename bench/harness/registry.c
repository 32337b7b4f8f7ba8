#include "registry.h"
#include "fail.h"

registry_t contenders = {.noun = "contender"};
registry_t workloads = {.noun = "workload"};

const void *registry_find(const registry_t *registry, const char *name)
{
    const void *definition = registry_lookup(registry, name);
    if (definition == NULL) {
        refuse("there is no %s called '%s'", registry->noun, name);
    }
    return definition;
}
