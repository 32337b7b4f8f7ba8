/*
 * Pair: the test is the owner of a heap, and a second process is its peer.
 *
 * The peer does only what it is ordered to, and each order returns once its effect has arrived. So
 * a test reads as one sequence of events. UCX_TLS chooses the transport.
 */
#ifndef RMH_TEST_PAIR_H
#define RMH_TEST_PAIR_H

#include <sys/types.h>

#include "link.h"
#include "support/fixture.h"

typedef struct pair {
    rmh_heap_t *heap;
    rmh_peer_t *peer;
    struct link link;
    pid_t process; /* 0 once it has ended */
} pair_t;

/* The peer has had no news yet. */
pair_t pair_open(rmh_config_t config, size_t max_loans);

/* Ends the peer, drops it, and checks that the heap is sound and that no block is live. */
void pair_close(pair_t *pair);

void pair_stop(const pair_t *pair);
void pair_resume(const pair_t *pair);
void pair_kill(pair_t *pair);
void pair_drop(pair_t *pair);

/* Whether UCX_TLS names this transport. */
bool transport_is(const char *name);

/* Replaces the order with its answer, and returns the status that the peer got. */
rmh_status_t pair_order(const pair_t *pair, struct message *order);

/* Carries one message of news, and returns the peer's ack in `bytes`, undelivered. */
struct message pair_tell(const pair_t *pair);

/* Carries all the news, and all the acks. */
void pair_sync(const pair_t *pair);

rmh_status_t peer_put(const pair_t *pair, rmh_descriptor_t descriptor, size_t offset, size_t length,
                      unsigned char byte);
rmh_status_t peer_free(const pair_t *pair, rmh_descriptor_t descriptor);

/* A zeroed block, and the descriptor for all of it. */
struct described {
    unsigned char *address;
    rmh_descriptor_t descriptor;
};

/* Sends no news. */
struct described pair_describe(const pair_t *pair, size_t size);

/* Sends the news too. */
struct described pair_lend(const pair_t *pair, size_t size);

rmh_peer_stats_t peer_stats_of(const pair_t *pair);
bool is_live(const pair_t *pair, const void *address);
bool is_filled(const unsigned char *bytes, size_t length, unsigned char byte);

#endif
