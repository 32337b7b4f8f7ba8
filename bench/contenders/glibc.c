/* glibc's malloc, with deep thread caches, keeping its pages and mapping no block on its own. */
#include "contender.h"
#include "harness/fail.h"
#include "plain_malloc.h"

#include <limits.h>
#include <malloc.h>

#define LIBRARY "libc.so.6"

static void open_peer(const source_settings_t *memory)
{
    (void)memory;
    plain_bind(LIBRARY);
    if (!mallopt(M_MMAP_MAX, 0) || !mallopt(M_TRIM_THRESHOLD, INT_MAX) ||
        !mallopt(M_TOP_PAD, 64 << 20)) {
        fail("glibc refused its tuning");
    }
}

static const contender_t glibc = {
    .name = "glibc",
    .summary = "deep thread caches, no trimming; registers nothing",
    .kind = CONTENDER_PLAIN,
    .library = LIBRARY,
    .variable = "GLIBC_TUNABLES",
    .value = "glibc.malloc.tcache_count=32768",
    .open = open_peer,
    .alloc = plain_alloc_block,
    .free = plain_free_block,
};
CONTENDER(glibc)
