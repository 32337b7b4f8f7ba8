/* mimalloc on ordinary memory, keeping its pages. Its sized free is no faster than free. */
#include "contender.h"
#include "harness/preload.h"

#define LIBRARY "libmimalloc.so.2"

static void *(*peer_malloc)(size_t size);
static void (*peer_free)(void *block);

static void open_peer(const source_settings_t *memory)
{
    (void)memory;
    preload_bind(LIBRARY, "malloc", &peer_malloc);
    preload_bind(LIBRARY, "free", &peer_free);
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

static const contender_t mimalloc = {
    .name = "mimalloc",
    .summary = "never decommitting; registers nothing",
    .kind = CONTENDER_PLAIN,
    .library = LIBRARY,
    .variable = "MIMALLOC_ALLOW_DECOMMIT",
    .value = "0",
    .open = open_peer,
    .alloc = alloc_block,
    .free = free_block,
};
CONTENDER(mimalloc)
