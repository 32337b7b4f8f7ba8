/*
 * What the owner asks of a peer in the peers scenario. Each request is answered before the next is
 * sent, and by then the peer's writes have arrived.
 */
#ifndef STRESS_PEERS_PROTOCOL_H
#define STRESS_PEERS_PROTOCOL_H

#include "remote_order.h"

#include <rmaheap_remote.h>

enum verb {
    APPLY_NEWS,   /* `count` bytes follow; the answer is a struct receipt */
    TRANSFER,     /* `count` tasks follow */
    FREE_LOANS,   /* frees every block that is held on loan */
    EXPECT_STALE, /* a descriptor follows */
    AWAIT_DEATH,  /* the only request that may write after its answer */
    LEAVE
};

struct request {
    uint64_t verb;
    uint64_t count;
};

struct receipt {
    size_t length;
    unsigned char ack[RMH_ACK_BYTES];
};

/* The descriptor names the whole block, and the order's span starts `offset` bytes into it. */
struct task {
    rmh_descriptor_t descriptor;
    uint64_t offset;
    uint64_t block_size;
    uint64_t lent;
    struct order order;
};

int peers_peer_main(int channel);

#endif
