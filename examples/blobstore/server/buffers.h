/*
 * Registered memory: all that the server asks of an allocator.
 *
 * A buffer has references, and the last to go frees it. Any thread may take or drop one, and so
 * may the client that it is lent to. One thread at a time uses a peer.
 */
#ifndef BLOB_BUFFERS_H
#define BLOB_BUFFERS_H

#include <rmaheap_remote.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct ucp_context;

typedef struct buffers buffers_t;
typedef struct buffer buffer_t; /* with rmaheap, the block itself */

/* An allocator without back-pressure has no use for headroom or waits. */
typedef struct buffers_settings {
    uint64_t max_bytes;
    uint64_t headroom_bytes; /* of the cap, for overwrites alone */
    uint64_t wait_ms;        /* for room, at the cap */
    bool cache;              /* register the whole cap at once, and keep no headroom */
} buffers_settings_t;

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

/*
 * A buffer with one reference, or NULL. May wait for buffers_maintain and for room.
 * An `overwrite` is about to free another buffer. The buffer may hold an earlier blob's bytes.
 */
buffer_t *buffers_alloc(buffers_t *buffers, size_t size, bool overwrite);
bool buffers_retain(buffers_t *buffers, buffer_t *buffer);
void buffers_free(buffers_t *buffers, buffer_t *buffer);

void *buffers_address(buffer_t *buffer);

/* The heap whose blocks the buffers are, or NULL with another allocator. */
rmh_heap_t *buffers_heap(buffers_t *buffers);

/* A client's peer, or NULL. It takes the library's calls for news, and rmh_peer_drop. */
rmh_peer_t *buffers_add_peer(buffers_t *buffers, size_t max_loans);

/* Each tells the peer where a buffer is. Lending, if it works, also hands over a reference. */
bool buffers_describe(buffers_t *buffers, rmh_peer_t *peer, buffer_t *buffer, size_t size,
                      rmh_descriptor_t *descriptor);
bool buffers_lend(rmh_peer_t *peer, buffer_t *buffer, size_t size, rmh_descriptor_t *descriptor);

/* How many loans the peer has yet to end. */
size_t buffers_on_loan(buffers_t *buffers, rmh_peer_t *peer);

/* One thread calls buffers_maintain now and then, and whenever the bell (or -1) is readable. */
int buffers_bell(buffers_t *buffers);
void buffers_maintain(buffers_t *buffers);

/* That thread's last call. From then on, no allocation waits. */
void buffers_stop(buffers_t *buffers);

buffers_stats_t buffers_stats(buffers_t *buffers);
void buffers_report(buffers_t *buffers, FILE *out, bool json);

#endif
