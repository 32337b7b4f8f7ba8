/*
 * A pairing: a heap and one peer, joined by real UCX inside this process. The peer has a context of
 * its own, so UCX treats it as another process of this host. Every failure ends the program.
 */
#ifndef BENCH_PAIRING_H
#define BENCH_PAIRING_H

#include "support/endpoint.h"

#include <rmaheap_remote.h>

typedef struct pairing {
    rmh_heap_t *heap;
    rmh_peer_t *peer;
    ucp_worker_h owner_worker;

    ucp_context_h context; /* from here on, the peer's */
    ucp_worker_h worker;
    ucp_ep_h endpoint;
    rmh_remote_t *remote;
} pairing_t;

/* A `pool_bytes` of 0 leaves the size of pools to the heap. */
void pairing_open(pairing_t *pairing, size_t pool_bytes, size_t max_loans);

/* Fails unless exactly `live_blocks` are left. */
void pairing_close(const pairing_t *pairing, size_t live_blocks);

void pairing_tell_news(const pairing_t *pairing);
void pairing_progress(const pairing_t *pairing);
void pairing_flush(const pairing_t *pairing);
rmh_stats_t pairing_stats(const pairing_t *pairing);

#endif
