#include "registry.h"
#include "fail.h"

#include <string.h>

registry_t contenders = {.noun = "contender"};
registry_t workloads = {.noun = "workload"};

static const void *lookup(const registry_t *registry, const char *name)
{
    for (size_t i = 0; i < registry->count; i++) {
        if (strcmp(registry->entries[i].name, name) == 0) {
            return registry->entries[i].definition;
        }
    }
    return NULL;
}

void registry_add(registry_t *registry, const char *name, const char *summary,
                  const void *definition)
{
    if (registry->count == REGISTRY_ENTRIES) {
        fail("no room for the %s %s: raise REGISTRY_ENTRIES", registry->noun, name);
    }
    if (lookup(registry, name) != NULL) {
        fail("more than one %s is called %s", registry->noun, name);
    }
    registry->entries[registry->count].name = name;
    registry->entries[registry->count].summary = summary;
    registry->entries[registry->count].definition = definition;
    registry->count++;
}

const void *registry_find(const registry_t *registry, const char *name)
{
    const void *definition = lookup(registry, name);
    if (definition == NULL) {
        refuse("there is no %s called '%s'", registry->noun, name);
    }
    return definition;
}
