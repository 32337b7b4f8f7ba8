/*
 * Registered memory: all that the server asks of an allocator.
 *
 * Any thread may allocate, and any thread may free. A region stays registered while it has a
 * live buffer, and its id is never given to another, so a client may keep keys by id.
 */
#ifndef BLOB_BUFFERS_H
#define BLOB_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ucp_context;

typedef struct buffers buffers_t;

typedef struct buffer {
    void *address;
    uint64_t region_id; /* equal ids mean equal keys */
    const void *rkey;   /* packed; good while the buffer is live */
    size_t rkey_length;
} buffer_t;

typedef struct buffers_stats {
    uint64_t registrations;
    size_t registered_bytes;
    size_t live_blocks;
} buffers_stats_t;

/* NULL on failure, with the cause on stderr. */
buffers_t *buffers_open(struct ucp_context *context, size_t max_bytes);

/* False if a buffer is still live. */
bool buffers_close(buffers_t *buffers);

bool buffers_alloc(buffers_t *buffers, size_t size, buffer_t *buffer);
void buffers_free(buffers_t *buffers, const buffer_t *buffer);
buffers_stats_t buffers_stats(buffers_t *buffers);

#endif
