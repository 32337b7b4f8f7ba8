/*
 * One endpoint's unpacked keys, by region id.
 *
 * Unpacking is slow (over shared memory it maps the region), and one key opens every block of
 * its region. So each is unpacked once. An id is never reused, so no entry can go stale.
 */
#ifndef BLOB_KEYS_H
#define BLOB_KEYS_H

#include <stdint.h>
#include <ucp/api/ucp.h>

/* Starts zeroed. A heap has few regions, so this is a list. */
typedef struct keys {
    struct key *first;
    size_t count;
} keys_t;

ucs_status_t keys_get(keys_t *keys, ucp_ep_h endpoint, uint64_t region_id, const void *packed,
                      ucp_rkey_h *rkey);

/* Call this before the endpoint closes. */
void keys_clear(keys_t *keys);

#endif
