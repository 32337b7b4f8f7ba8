/* A registry: definitions with distinct names. Each enrols itself before main() starts. */
#ifndef SUPPORT_REGISTRY_H
#define SUPPORT_REGISTRY_H

#include <stdbool.h>
#include <stddef.h>

enum {
    REGISTRY_ENTRIES = 64
};

typedef struct registry {
    const char *noun;
    bool sorted; /* by name; otherwise in the order of enrolment */
    size_t count;
    struct registry_entry {
        const char *name;
        const char *summary;
        const void *definition;
    } entries[REGISTRY_ENTRIES];
} registry_t;

/* Ends the program if there is no room, or the name is taken. */
void registry_add(registry_t *registry, const char *name, const char *summary,
                  const void *definition);

/* NULL if the name is not there. */
const void *registry_lookup(const registry_t *registry, const char *name);

#define ENROL(registry, definition)                                                                \
    __attribute__((constructor)) static void enrol_##definition(void)                              \
    {                                                                                              \
        registry_add(&(registry), (definition).name, (definition).summary, &(definition));         \
    }

#endif
