/* What an allocator under comparison gives to standin_server.c: registered bytes, and their key. */
#ifndef BENCH_BLOBSTORE_MEMORY_H
#define BENCH_BLOBSTORE_MEMORY_H

#include "server/buffers.h"

typedef struct memory {
    void *address;
    uint64_t region_id; /* not 0; equal ids mean equal keys */
    const void *rkey;   /* packed; good until the memory is freed */
    size_t rkey_length;
} memory_t;

bool memory_alloc(buffers_t *buffers, size_t size, memory_t *memory);
void memory_free(buffers_t *buffers, const memory_t *memory);

#endif
