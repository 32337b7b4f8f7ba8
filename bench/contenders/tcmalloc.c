/* The minimal tcmalloc of gperftools on ordinary memory, with large caches and sized free. */
#include "contender.h"
#include "harness/fail.h"
#include "harness/preload.h"

#define LIBRARY "libtcmalloc_minimal.so.4"

static void *(*peer_malloc)(size_t size);
static void (*peer_free)(void *block, size_t size);

static void open_peer(const source_settings_t *memory)
{
    (void)memory;
    preload_bind(LIBRARY, "malloc", &peer_malloc);
    preload_bind(LIBRARY, "tc_free_sized", &peer_free);

    int (*set_property)(const char *name, size_t value);
    preload_bind(LIBRARY, "MallocExtension_SetNumericProperty", &set_property);
    if (!set_property("tcmalloc.max_total_thread_cache_bytes", (size_t)1 << 30)) {
        fail("tcmalloc refused larger thread caches");
    }
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    return peer_malloc(size);
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local;
    peer_free(block, size);
}

static const contender_t tcmalloc = {
    .name = "tcmalloc",
    .summary = "minimal build, large caches, no release, sized free; registers nothing",
    .kind = CONTENDER_PLAIN,
    .library = LIBRARY,
    .variable = "TCMALLOC_RELEASE_RATE",
    .value = "0",
    .open = open_peer,
    .alloc = alloc_block,
    .free = free_block,
};
CONTENDER(tcmalloc)
