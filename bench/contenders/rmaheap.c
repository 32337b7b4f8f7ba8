/* rmaheap's shared library with default settings, on the same source as the other contenders. */
#include "contender.h"
#include "harness/status.h"

static rmh_heap_t *heap;

static void open_heap(const source_settings_t *memory)
{
    rmh_config_t config = {
        .struct_size = sizeof config,
        .provider = source_open(memory),
        .initial_bytes = memory->fixed_bytes,
        .max_bytes = memory->max_bytes,
        .max_pool_bytes = memory->pool_bytes,
        .cache_bytes = memory->cache_bytes,
        .flags = RMH_IGNORE_ENV,
    };
    require_ok(rmh_heap_create(&config, &heap));
}

/* Fails under live blocks, which is how a refused free comes to light. */
static void close_heap(void)
{
    require_ok(rmh_heap_destroy(heap, 0));
}

static void *attach(unsigned index)
{
    (void)index;
    require_ok(rmh_thread_attach(heap));
    return heap;
}

static void *alloc_block(void *local, size_t size)
{
    return rmh_alloc(local, size);
}

/* The status is dropped so that this is a tail call, as it is for the other contenders. */
static void free_block(void *local, void *block, size_t size)
{
    (void)rmh_free_sized(local, block, size);
}

static void *alloc_aligned(void *local, size_t size, size_t alignment)
{
    rmh_block_t block;
    return rmh_alloc_block(local, size, alignment, 0, &block) == RMH_OK ? block.address : NULL;
}

static void free_aligned(void *local, void *block, size_t size)
{
    (void)size;
    (void)rmh_free(local, block);
}

static const rmh_region_t *region_of(void *local, const void *address)
{
    return rmh_region_of(local, address);
}

static contender_usage_t usage(void)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    require_ok(rmh_heap_stats(heap, &stats));
    return (contender_usage_t){
        .registered_bytes = stats.registered_bytes,
        .metadata_bytes = stats.metadata_bytes,
        .registrations = stats.registrations,
    };
}

static const contender_t rmaheap = {
    .name = "rmaheap",
    .summary = "the shared library with default settings and sized free, on UCX-registered memory",
    .kind = CONTENDER_REGISTERED,
    .runs_servers = true,
    .sizes_cache = true,
    .open = open_heap,
    .close = close_heap,
    .attach = attach,
    .alloc = alloc_block,
    .free = free_block,
    .alloc_aligned = alloc_aligned,
    .free_aligned = free_aligned,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(rmaheap)
