/*
 * A peer: a second UCX context in this process, connected to a heap's through the device.
 *
 * Its endpoint reports errors, so a refused put is a status and not the end of the program.
 */
#ifndef RMH_VERBS_PEER_H
#define RMH_VERBS_PEER_H

#include <rmaheap.h>
#include <ucp/api/ucp.h>

struct peer {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_worker_h owner; /* on the heap's context */
    ucp_ep_h endpoint;
};

void peer_open(struct peer *peer, const rmh_heap_t *heap);
void peer_close(struct peer *peer);

/* The caller destroys the key. */
ucp_rkey_h peer_unpack(struct peer *peer, const rmh_region_t *region);

/* Returns when the word has arrived or been refused. A refusal breaks the endpoint for good. */
ucs_status_t peer_put(struct peer *peer, uint64_t word, void *address, ucp_rkey_h key);

#endif
