/*
 * Tuned jemalloc on ordinary memory, through its two fast paths: malloc and the sized free.
 *
 * The shared library is preloaded and never linked, so it serves no other contender's process.
 */
#include "jemalloc.h"
#include "contender.h"
#include "harness/fail.h"
#include "harness/preload.h"

#include <string.h>
#include <sys/types.h>

#define JEMALLOC_LIBRARY "libjemalloc.so.2"

static struct {
    void *(*malloc)(size_t size);
    void (*sdallocx)(void *block, size_t size, int flags);
    int (*mallctl)(const char *name, void *out, size_t *out_size, void *in, size_t in_size);
} calls;

static void read_setting(const char *name, void *out, size_t size)
{
    int error = calls.mallctl(name, out, &size, NULL, 0);
    if (error != 0) {
        fail("jemalloc refused %s: %s; version 5.3 or later is needed", name, strerror(error));
    }
}

/* Fails unless jemalloc serves this process's malloc, with the tuning in force. */
static void jemalloc_load(bool deep)
{
    preload_bind(JEMALLOC_LIBRARY, "malloc", &calls.malloc);
    preload_bind(JEMALLOC_LIBRARY, "sdallocx", &calls.sdallocx);
    preload_bind(JEMALLOC_LIBRARY, "mallctl", &calls.mallctl);

    size_t cache_max = 0;
    ssize_t decay = 0;
    unsigned large_slots = 0;
    read_setting("opt.tcache_nslots_large", &large_slots, sizeof large_slots);
    read_setting("arenas.tcache_max", &cache_max, sizeof cache_max);
    read_setting("arenas.dirty_decay_ms", &decay, sizeof decay);
    if (cache_max != 4194304 || decay != -1 || (large_slots == 64) != deep) {
        fail("jemalloc did not take MALLOC_CONF=%s", deep ? JEMALLOC_DEEP_TUNING : JEMALLOC_TUNING);
    }
}

static void open_tuned(const source_settings_t *memory)
{
    (void)memory;
    jemalloc_load(false);
}

static void open_deep(const source_settings_t *memory)
{
    (void)memory;
    jemalloc_load(true);
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    return calls.malloc(size);
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local;
    calls.sdallocx(block, size, 0);
}

static const contender_t jemalloc = {
    .name = "jemalloc",
    .summary = "caching up to 4 MiB, no decay, sized free; registers nothing",
    .kind = CONTENDER_PLAIN,
    .library = JEMALLOC_LIBRARY,
    .variable = "MALLOC_CONF",
    .value = JEMALLOC_TUNING,
    .open = open_tuned,
    .alloc = alloc_block,
    .free = free_block,
};
CONTENDER(jemalloc)

static const contender_t jemalloc_deep = {
    .name = "jemalloc-deep",
    .summary = "jemalloc with deeper caches that are seldom trimmed; registers nothing",
    .kind = CONTENDER_PLAIN,
    .library = JEMALLOC_LIBRARY,
    .variable = "MALLOC_CONF",
    .value = JEMALLOC_DEEP_TUNING,
    .open = open_deep,
    .alloc = alloc_block,
    .free = free_block,
};
CONTENDER(jemalloc_deep)
