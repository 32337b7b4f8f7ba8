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
#include <stdio.h>

struct ucp_context;

typedef struct buffers buffers_t;

/* An allocator without back-pressure reads only the first. */
typedef struct buffers_settings {
    uint64_t max_bytes;
    uint64_t headroom_bytes; /* of the cap, for overwrites alone */
    uint64_t wait_ms;        /* for room, at the cap */
} buffers_settings_t;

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
    uint64_t parked;  /* allocations that waited at the cap */
    uint64_t gave_up; /* those of them that failed */
} buffers_stats_t;

/* NULL on failure, with the cause on stderr. */
buffers_t *buffers_open(struct ucp_context *context, const buffers_settings_t *settings);

/* False if a buffer is still live. */
bool buffers_close(buffers_t *buffers);

/* May wait for buffers_maintain and for room. An `overwrite` is about to free another buffer. */
bool buffers_alloc(buffers_t *buffers, size_t size, bool overwrite, buffer_t *buffer);
void buffers_free(buffers_t *buffers, const buffer_t *buffer);

/* One thread calls buffers_maintain now and then, and whenever the bell (or -1) is readable. */
int buffers_bell(buffers_t *buffers);
void buffers_maintain(buffers_t *buffers);

/* That thread's last call. From then on, no allocation waits. */
void buffers_stop(buffers_t *buffers);

buffers_stats_t buffers_stats(buffers_t *buffers);
void buffers_report(buffers_t *buffers, FILE *out, bool json);

#endif
