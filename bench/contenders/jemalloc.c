/* Tuned jemalloc on ordinary memory, through its two fast paths: malloc and the sized free. */
#include "jemalloc.h"
#include "contender.h"
#include "harness/fail.h"
#include "harness/preload.h"

#include <string.h>
#include <sys/types.h>

static jemalloc_calls_t calls;

void jemalloc_control(const char *name, void *out, size_t out_size, void *in, size_t in_size)
{
    int error = calls.mallctl(name, out, out != NULL ? &out_size : NULL, in, in_size);
    if (error != 0) {
        fail("jemalloc refused %s: %s; version 5.3 or later is needed", name, strerror(error));
    }
}

jemalloc_calls_t jemalloc_load(bool deep)
{
    preload_bind(JEMALLOC_LIBRARY, "malloc", &calls.malloc);
    preload_bind(JEMALLOC_LIBRARY, "mallocx", &calls.mallocx);
    preload_bind(JEMALLOC_LIBRARY, "sdallocx", &calls.sdallocx);
    preload_bind(JEMALLOC_LIBRARY, "mallctl", &calls.mallctl);

    size_t cache_max = 0;
    ssize_t decay = 0;
    unsigned large_slots = 0;
    jemalloc_control("opt.tcache_nslots_large", &large_slots, sizeof large_slots, NULL, 0);
    jemalloc_control("arenas.tcache_max", &cache_max, sizeof cache_max, NULL, 0);
    jemalloc_control("arenas.dirty_decay_ms", &decay, sizeof decay, NULL, 0);
    if (cache_max != 4194304 || decay != -1 || (large_slots == 64) != deep) {
        fail("jemalloc did not take MALLOC_CONF=%s", deep ? JEMALLOC_DEEP_TUNING : JEMALLOC_TUNING);
    }
    return calls;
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
