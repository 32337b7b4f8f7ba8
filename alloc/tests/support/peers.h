/* Peers: plays the far end of an rmh_peer_t, with no endpoint. */
#ifndef RMH_TEST_PEERS_H
#define RMH_TEST_PEERS_H

#include <rmaheap_remote.h>

/* A peer with no loans that has been told of every pool. */
rmh_peer_t *peer_told_of_pools(rmh_heap_t *heap);

/* Takes all the news, and acknowledges each message that retires a pool. */
void peer_catch_up(rmh_peer_t *peer);

#endif
