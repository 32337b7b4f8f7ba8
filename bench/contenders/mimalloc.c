/* mimalloc on ordinary memory, keeping its pages. Its sized free is no faster than free. */
#include "contender.h"
#include "plain_malloc.h"

#define LIBRARY "libmimalloc.so.2"

static void open_peer(const source_settings_t *memory)
{
    (void)memory;
    plain_bind(LIBRARY);
}

static const contender_t mimalloc = {
    .name = "mimalloc",
    .summary = "never decommitting; registers nothing",
    .kind = CONTENDER_PLAIN,
    .library = LIBRARY,
    .variable = "MIMALLOC_ALLOW_DECOMMIT",
    .value = "0",
    .open = open_peer,
    .alloc = plain_alloc_block,
    .free = plain_free_block,
};
CONTENDER(mimalloc)
