/*
 * Tuned jemalloc on UCX-registered memory, through extent hooks.
 *
 * Each thread has its own arena, as it would in plain jemalloc, and an explicit
 * cache, because the default one also holds blocks that are not registered.
 */
#include "contender.h"
#include "harness/keymap.h"
#include "jemalloc.h"
#include "jemalloc_hooks.h"

#include <stdio.h>

static jemalloc_calls_t calls;

/* By thread index; a thread takes over the arena and cache of the last one with its index. */
static jemalloc_arena_t threads[MAX_THREADS];

static void open_jemalloc(const source_settings_t *memory)
{
    calls = jemalloc_load(true);
    jemalloc_hooks_open(source_open(memory), memory);
}

/* `local` is the flags themselves, which saves the timed calls a load. */
static void *attach(unsigned index)
{
    if (threads[index].flags == 0) {
        threads[index] = jemalloc_arena_create();
    }
    return (void *)(uintptr_t)threads[index].flags;
}

static void *alloc_block(void *flags, size_t size)
{
    return calls.mallocx(size, (int)(uintptr_t)flags);
}

static void free_block(void *flags, void *block, size_t size)
{
    calls.sdallocx(block, size, (int)(uintptr_t)flags);
}

static const rmh_region_t *region_of(void *flags, const void *address)
{
    (void)flags;
    return keymap_find(address);
}

static size_t arena_metadata(unsigned arena)
{
    char name[64];
    size_t bytes = 0;
    snprintf(name, sizeof name, "stats.arenas.%u.base", arena);
    jemalloc_control(name, &bytes, sizeof bytes, NULL, 0);
    return bytes;
}

static contender_usage_t usage(void)
{
    contender_usage_t total = {
        .registered_bytes = source_registered_bytes(),
        .registrations = source_registrations(),
    };
    uint64_t epoch = 1; /* writing it refreshes the statistics */
    jemalloc_control("epoch", NULL, 0, &epoch, sizeof epoch);
    for (unsigned i = 0; i < MAX_THREADS; i++) {
        if (threads[i].flags != 0) {
            total.metadata_bytes += arena_metadata(threads[i].arena);
        }
    }
    return total;
}

static const contender_t jemalloc_ucx = {
    .name = "jemalloc-ucx",
    .summary = "jemalloc-deep on UCX-registered memory, with an arena and cache per thread",
    .kind = CONTENDER_REGISTERED,
    .library = JEMALLOC_LIBRARY,
    .variable = "MALLOC_CONF",
    .value = JEMALLOC_DEEP_TUNING,
    .open = open_jemalloc,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(jemalloc_ucx)
