/* glibc's malloc, with deep thread caches, keeping its pages and mapping no block on its own. */
#include "contender.h"
#include "harness/fail.h"
#include "harness/preload.h"

#include <limits.h>
#include <malloc.h>

#define LIBRARY "libc.so.6"

static void *(*peer_malloc)(size_t size);
static void (*peer_free)(void *block);

static void open_peer(const source_settings_t *memory)
{
    (void)memory;
    preload_bind(LIBRARY, "malloc", &peer_malloc);
    preload_bind(LIBRARY, "free", &peer_free);
    if (!mallopt(M_MMAP_MAX, 0) || !mallopt(M_TRIM_THRESHOLD, INT_MAX) ||
        !mallopt(M_TOP_PAD, 64 << 20)) {
        fail("glibc refused its tuning");
    }
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    return peer_malloc(size);
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    peer_free(block);
}

static const contender_t glibc = {
    .name = "glibc",
    .summary = "deep thread caches, no trimming; registers nothing",
    .kind = CONTENDER_PLAIN,
    .library = LIBRARY,
    .variable = "GLIBC_TUNABLES",
    .value = "glibc.malloc.tcache_count=32768",
    .open = open_peer,
    .alloc = alloc_block,
    .free = free_block,
};
CONTENDER(glibc)
