/* The blob store's buffers with no allocator: malloc, ucp_mem_map and a packed key for each. */
#include "blobstore/memory.h"
#include "harness/fail.h"
#include "harness/source.h"

#include <stdatomic.h>
#include <stdlib.h>

/* The buffer follows. */
typedef struct header {
    _Alignas(16) rmh_region_t region;
} header_t;

struct buffers {
    const rmh_provider_t *source;
    _Atomic uint64_t last_id;
    _Atomic size_t live;
};

buffers_t *buffers_open(struct ucp_context *context, const buffers_settings_t *settings)
{
    buffers_t *buffers = zeroed(sizeof *buffers);
    buffers->source = source_adopt(context, &(source_settings_t){.max_bytes = settings->max_bytes});
    return buffers;
}

bool buffers_close(buffers_t *buffers)
{
    if (buffers->live != 0) {
        return false;
    }
    free(buffers);
    return true;
}

bool memory_alloc(buffers_t *buffers, size_t size, memory_t *memory)
{
    header_t *header = malloc(sizeof *header + size);
    if (header == NULL || source_register(header + 1, size, &header->region) != RMH_OK) {
        free(header);
        return false;
    }
    buffers->live++;
    *memory = (memory_t){.address = header + 1,
                         .region_id = ++buffers->last_id,
                         .rkey = header->region.rkey,
                         .rkey_length = header->region.rkey_length};
    return true;
}

void memory_free(buffers_t *buffers, const memory_t *memory)
{
    header_t *header = (header_t *)memory->address - 1;
    buffers->source->release(buffers->source->context, &header->region);
    free(header);
    buffers->live--;
}

buffers_stats_t buffers_stats(buffers_t *buffers)
{
    return (buffers_stats_t){.registrations = source_registrations(),
                             .registered_bytes = source_registered_bytes(),
                             .live_blocks = buffers->live};
}
