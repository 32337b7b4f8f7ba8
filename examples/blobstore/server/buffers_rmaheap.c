/* Buffers from rmaheap. Every heap call of the server is in this file. */
#include "server/buffers.h"

#include <err.h>
#include <rmaheap.h>

/* A buffers_t is the heap itself, under a name that the rest of the server may know. */
static rmh_heap_t *heap_of(buffers_t *buffers)
{
    return (rmh_heap_t *)buffers;
}

static bool succeeded(rmh_status_t status)
{
    if (status != RMH_OK) {
        warnx("%s", rmh_last_error());
    }
    return status == RMH_OK;
}

buffers_t *buffers_open(struct ucp_context *context, size_t max_bytes)
{
    const rmh_config_t config = {
        .struct_size = sizeof config, .ucp_context = context, .max_bytes = max_bytes};
    rmh_heap_t *heap;
    return succeeded(rmh_heap_create(&config, &heap)) ? (buffers_t *)heap : NULL;
}

bool buffers_close(buffers_t *buffers)
{
    return succeeded(rmh_heap_destroy(heap_of(buffers), 0));
}

bool buffers_alloc(buffers_t *buffers, size_t size, buffer_t *buffer)
{
    rmh_block_t block;
    rmh_status_t status = rmh_alloc_block(heap_of(buffers), size, 0, 0, &block);
    /* Meeting the cap is news for the client alone; any other failure is also logged. */
    if (status == RMH_ERR_FULL || status == RMH_ERR_TOO_BIG || !succeeded(status)) {
        return false;
    }
    *buffer = (buffer_t){.address = block.address,
                         .region_id = block.region->id,
                         .rkey = block.region->rkey,
                         .rkey_length = block.region->rkey_length};
    return true;
}

void buffers_free(buffers_t *buffers, const buffer_t *buffer)
{
    succeeded(rmh_free(heap_of(buffers), buffer->address));
}

buffers_stats_t buffers_stats(buffers_t *buffers)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    succeeded(rmh_heap_stats(heap_of(buffers), &stats));
    return (buffers_stats_t){.registrations = stats.registrations,
                             .registered_bytes = stats.registered_bytes,
                             .live_blocks = stats.live_blocks};
}
