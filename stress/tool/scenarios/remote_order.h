/*
 * An order: the peer gets a span of a block, checks it, and puts other words into a part of it.
 * Every word follows from a seed and its place, so either side can check all of them.
 */
#ifndef STRESS_REMOTE_ORDER_H
#define STRESS_REMOTE_ORDER_H

#include "remote_link.h"

enum {
    BATCH_LIMIT = 8,
    SPAN_WORDS = 32768
};

struct order {
    uint64_t address;
    uint64_t words;
    uint64_t owner_seed;
    uint64_t put_first;
    uint64_t put_words;
    uint64_t peer_seed;
    uint64_t key_length;
};

/* On the owner. Writes the span, which may overwrite the block's stamps. */
struct order order_prepare(const rmh_block_t *block, uint64_t *random);

/* On the peer, with SPAN_WORDS of room at `span`. Returns once the put has arrived. */
void order_carry_out(const struct link *link, const struct order *order, ucp_rkey_h key,
                     uint64_t *span);

/* On the owner, afterwards. */
void order_check(const struct order *order);

int remote_peer_main(int channel);

#endif
