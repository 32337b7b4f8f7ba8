/* Late frees, played by the test: it stores to a ring's address, as UCX does for a peer on TCP. */
#ifndef RMH_TEST_LATE_H
#define RMH_TEST_LATE_H

#include <rmaheap_remote.h>

#include "support/fixture.h"

typedef struct ringed {
    rmh_peer_t *peer;
    uint64_t *entry; /* the first of its ring, by the handshake */
} ringed_t;

ringed_t ringed_add(rmh_heap_t *heap, size_t max_loans);

/* Any thread may call it, at any time. */
void write_late(uint64_t *entry);

/* Adds and drops `count` peers. Each writes late, and must not reach a ring that is in use. */
void come_and_go(rmh_heap_t *heap, size_t count);

/* The same, and checks that the process's mappings, memory and page tables have not grown. */
void assert_peers_leave_nothing(rmh_heap_t *heap, size_t count);

#endif
