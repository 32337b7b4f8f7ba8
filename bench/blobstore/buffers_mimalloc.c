/*
 * The blob store's buffers from mimalloc, with a heap for each thread in one exclusive arena.
 *
 * The arena is the whole cap, registered at the start. mimalloc aligns it to a segment and UCX
 * does not, so one more segment is registered, and never used.
 */
#include "blobstore/memory.h"
#include "harness/fail.h"
#include "harness/source.h"

#include <mimalloc.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    SEGMENT_BYTES = 32 << 20
};

struct buffers {
    const rmh_provider_t *source;
    rmh_region_t region;
    mi_arena_id_t arena;
    _Atomic size_t live;
};

static _Thread_local mi_heap_t *heap; /* mimalloc deletes it when the thread ends */

buffers_t *buffers_open(struct ucp_context *context, const buffers_settings_t *settings)
{
    size_t bytes = settings->max_bytes;
    if (bytes % SEGMENT_BYTES != 0 || bytes > SIZE_MAX - SEGMENT_BYTES) {
        refuse("mimalloc needs a --max-bytes that is a multiple of 32 MiB, not %zu", bytes);
    }
    buffers_t *buffers = zeroed(sizeof *buffers);
    buffers->source = source_adopt(context, &(source_settings_t){0});
    if (source_register(NULL, bytes + SEGMENT_BYTES, &buffers->region) != RMH_OK) {
        fail("cannot register an arena of %zu bytes; lower --max-bytes", bytes);
    }
    char *start = buffers->region.base;
    start += -(uintptr_t)start % SEGMENT_BYTES;
    const bool committed = true;
    const bool pinned = true; /* mimalloc never purges "large" pages */
    const bool is_zero = true;
    const bool exclusive = true;
    if (!mi_manage_os_memory_ex(start, bytes, committed, pinned, is_zero, -1, exclusive,
                                &buffers->arena)) {
        fail("mimalloc refused an arena of %zu bytes", bytes);
    }
    return buffers;
}

/* mimalloc cannot give an arena back, but has no cause to touch one that is empty. */
bool buffers_close(buffers_t *buffers)
{
    if (buffers->live != 0) {
        return false;
    }
    mi_collect(true); /* the pages of threads that have ended */
    buffers->source->release(buffers->source->context, &buffers->region);
    free(buffers);
    return true;
}

bool memory_alloc(buffers_t *buffers, size_t size, memory_t *memory)
{
    if (heap == NULL) {
        heap = mi_heap_new_in_arena(buffers->arena);
    }
    void *address = heap != NULL ? mi_heap_malloc(heap, size) : NULL;
    if (address == NULL) {
        return false;
    }
    const rmh_region_t *region = &buffers->region;
    if ((uintptr_t)address - (uintptr_t)region->base >= region->length) {
        fail("mimalloc gave a block outside its arena");
    }
    buffers->live++;
    *memory = (memory_t){.address = address,
                         .region_id = (uintptr_t)region->base,
                         .rkey = region->rkey,
                         .rkey_length = region->rkey_length};
    return true;
}

void memory_free(buffers_t *buffers, const memory_t *memory)
{
    mi_free(memory->address);
    buffers->live--;
}

buffers_stats_t buffers_stats(buffers_t *buffers)
{
    return (buffers_stats_t){.registrations = source_registrations(),
                             .registered_bytes = source_registered_bytes() - SEGMENT_BYTES,
                             .live_blocks = buffers->live};
}
