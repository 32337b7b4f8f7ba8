/* The provider under RMH_NO_UCX: host memory, placed as asked and registered with nothing. */
#include "alloc/memory/pages.h"
#include "alloc/memory/provider.h"
#include "alloc/memory/source.h"

#include <string.h>

static void release(void *opaque, const rmh_region_t *region)
{
    host_unmap(&((struct source *)opaque)->range, region);
}

static rmh_status_t acquire(void *opaque, size_t length, rmh_region_t *region)
{
    struct source *source = opaque;
    struct placement asked = placement_here(&source->placement);
    rmh_status_t status = placement_allow_host(&asked, length, false);
    if (status != RMH_OK) {
        return status;
    }
    region->length = length;
    if (!host_map(&asked, &source->range, region)) {
        return provider_fail(RMH_ERR_NO_MEMORY, length, "mmap has refused");
    }
    host_finish(&asked, region);
    status = placement_enforce(&asked, region);
    if (status != RMH_OK) {
        release(source, region);
    }
    return status;
}

static rmh_status_t adopt(void *opaque, rmh_region_t *region)
{
    (void)opaque, (void)region;
    return RMH_OK;
}

/* Whether the CPU can use the block. Our own mappings pass; an adopted range may be a device's. */
static bool is_touchable(const rmh_block_t *block)
{
    return block->region->cookie == block->region->base || cpu_can_read(block->address);
}

static rmh_status_t fail_to_touch(size_t length)
{
    return fail(RMH_ERR_UNSUPPORTED,
                "cannot zero or copy {size} of an adopted range, which the CPU cannot touch: write "
                "it with a transfer of your own",
                length);
}

static rmh_status_t copy(void *opaque, const rmh_block_t *to, const rmh_block_t *from,
                         size_t length)
{
    (void)opaque;
    if (!is_touchable(to) || !is_touchable(from)) {
        return fail_to_touch(length);
    }
    memcpy(to->address, from->address, length);
    return RMH_OK;
}

static rmh_status_t zero(void *opaque, const rmh_block_t *block, size_t length)
{
    (void)opaque;
    if (!is_touchable(block)) {
        return fail_to_touch(length);
    }
    memset(block->address, 0, length);
    return RMH_OK;
}

const struct source_hooks plain_hooks = {
    .provider =
        {.acquire = acquire, .release = release, .copy = copy, .zero = zero, .adopt = adopt},
};
