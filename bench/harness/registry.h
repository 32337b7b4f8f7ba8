/* The contenders and workloads in this program. Each enrols itself before main() starts. */
#ifndef BENCH_REGISTRY_H
#define BENCH_REGISTRY_H

#include <stddef.h>

enum {
    REGISTRY_ENTRIES = 64
};

typedef struct registry {
    const char *noun;
    size_t count;
    struct {
        const char *name;
        const char *summary;
        const void *definition;
    } entries[REGISTRY_ENTRIES];
} registry_t;

extern registry_t contenders;
extern registry_t workloads;

void registry_add(registry_t *registry, const char *name, const char *summary,
                  const void *definition);

/* Refuses a name that is not there. */
const void *registry_find(const registry_t *registry, const char *name);

#define ENROL(registry, definition)                                                                \
    __attribute__((constructor)) static void enrol_##definition(void)                              \
    {                                                                                              \
        registry_add(&(registry), (definition).name, (definition).summary, &(definition));         \
    }

#endif
