/* rmaheap with default settings, shrunk by rmh_set_max_bytes and rmh_trim. */
#include "harness/status.h"
#include "peak.h"

static rmh_heap_t *heap;

static void open_heap(const rmh_provider_t *source)
{
    rmh_config_t config = {
        .struct_size = sizeof config, .provider = source, .flags = RMH_IGNORE_ENV};
    require_ok(rmh_heap_create(&config, &heap));
}

static void *alloc_block(size_t size)
{
    return rmh_alloc(heap, size);
}

static void free_block(void *block)
{
    require_ok(rmh_free(heap, block));
}

static void shrink(size_t cap)
{
    const rmh_status_t status = rmh_set_max_bytes(heap, cap);
    if (status != RMH_ERR_BUSY) {
        require_ok(status);
    }
    rmh_trim(heap, 0);
}

const shrinker_t shrinker_rmaheap = {"rmaheap", open_heap, alloc_block, free_block, shrink};
