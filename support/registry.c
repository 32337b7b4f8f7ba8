#include "registry.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

const void *registry_lookup(const registry_t *registry, const char *name)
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
        errx(EXIT_FAILURE, "no room for the %s %s: raise REGISTRY_ENTRIES", registry->noun, name);
    }
    if (registry_lookup(registry, name) != NULL) {
        errx(EXIT_FAILURE, "more than one %s is called %s", registry->noun, name);
    }
    struct registry_entry *place = &registry->entries[registry->count++];
    for (; registry->sorted && place > registry->entries && strcmp(place[-1].name, name) > 0;
         place--) {
        *place = place[-1];
    }
    *place = (struct registry_entry){name, summary, definition};
}
