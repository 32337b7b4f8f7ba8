/* The calls and types of the private copy of jemalloc, whose symbols the build renames. */
#ifndef BENCH_JEMALLOC_ABI_H
#define BENCH_JEMALLOC_ABI_H

#include "harness/fail.h"

#include <stdbool.h>
#include <string.h>

void *private_malloc(size_t size);
void *private_aligned_alloc(size_t alignment, size_t size);
void private_free(void *block);
void private_sdallocx(void *block, size_t size, int flags);
int private_mallctl(const char *name, void *out, size_t *out_size, void *in, size_t in_size);

/* jemalloc's ABI, restated since its header declares the public names. A NULL hook declines. */
typedef struct extent_hooks extent_hooks_t;
struct extent_hooks {
    void *(*alloc)(extent_hooks_t *, void *, size_t, size_t, bool *, bool *, unsigned);
    bool (*dalloc)(extent_hooks_t *, void *, size_t, bool, unsigned);
    void (*destroy)(void);
    void (*commit)(void);
    void (*decommit)(void);
    void (*purge_lazy)(void);
    void (*purge_forced)(void);
    bool (*split)(extent_hooks_t *, void *, size_t, size_t, size_t, bool, unsigned);
    bool (*merge)(extent_hooks_t *, void *, size_t, void *, size_t, bool, unsigned);
};

typedef struct arena_config {
    extent_hooks_t *hooks;
    bool metadata_use_hooks;
} arena_config_t;

static inline void jemalloc_control(const char *name, void *out, size_t out_size, void *in,
                                    size_t in_size)
{
    int error = private_mallctl(name, out, out != NULL ? &out_size : NULL, in, in_size);
    if (error != 0) {
        fail("jemalloc refused %s: %s; version 5.3 or later is needed", name, strerror(error));
    }
}

static inline unsigned jemalloc_arena_with(extent_hooks_t *hooks)
{
    arena_config_t config = {.hooks = hooks, .metadata_use_hooks = false};
    unsigned arena = 0;
    jemalloc_control("experimental.arenas_create_ext", &arena, sizeof arena, &config,
                     sizeof config);
    return arena;
}

#endif
