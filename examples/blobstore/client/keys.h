/*
 * One endpoint's unpacked keys, by region id.
 *
 * Unpacking is slow (over shared memory it maps the region), and one key opens every block of
 * its region. So the MAX_KEYS most recently used are kept. An id is never reused, so the key of
 * a region that has gone is never asked for, and ages out.
 */
#ifndef BLOB_KEYS_H
#define BLOB_KEYS_H

#include <stdint.h>
#include <ucp/api/ucp.h>

enum {
    MAX_KEYS = 256
};

/* Starts zeroed. A heap has few regions, so this is a list. */
typedef struct keys {
    struct key *first;
    size_t count; /* of all that were unpacked, kept or not */
} keys_t;

/* The key is good until MAX_KEYS other regions have been asked for. */
ucs_status_t keys_get(keys_t *keys, ucp_ep_h endpoint, uint64_t region_id, const void *packed,
                      ucp_rkey_h *rkey);

/* Call this before the endpoint closes. */
void keys_clear(keys_t *keys);

#endif
