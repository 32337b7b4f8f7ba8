/*
 * What the two sides of the remote scenario share: their messages, and the words that they write.
 *
 * The owner sends a greeting, then batches, and the peer answers each with one byte. By then
 * the peer's puts have arrived and it holds no key, so the owner may free and trim.
 */
#ifndef STRESS_REMOTE_LINK_H
#define STRESS_REMOTE_LINK_H

#include "../scenario.h"

#include <ucp/api/ucp.h>

enum {
    BATCH_LIMIT = 8,
    SPAN_WORDS = 32768,
    PATIENCE_SECONDS = 120
};

/* The address of the owner's UCX worker follows. */
struct greeting {
    uint64_t tcp_only;
    uint64_t address_length;
};

/*
 * A batch is a uint64_t count, 0 for the last, and that many orders, each followed by its key.
 * The peer gets a span of a block, checks it, and puts other words into a part of it.
 */
struct order {
    uint64_t address;
    uint64_t words;
    uint64_t owner_seed;
    uint64_t put_first;
    uint64_t put_words;
    uint64_t peer_seed;
    uint64_t key_length;
};

struct link {
    int channel;
    ucp_worker_h worker;
    bool serves; /* the other side's transfers may need this worker, so it hardly sleeps */
};

void link_start_worker(struct link *link, ucp_context_h context);
void link_progress(const struct link *link);
void link_send(const struct link *link, const void *bytes, size_t length);

/* Keeps the worker, if there is one, going while it waits. The round's time limit ends a hang. */
void link_receive(const struct link *link, void *bytes, size_t length);

void require_ucx(ucs_status_t status, const char *action);

/* Both work on `count` words of a span, from word `first` on. */
void pattern_write(uint64_t *span, uint64_t first, uint64_t count, uint64_t seed);
void pattern_check(const uint64_t *span, uint64_t first, uint64_t count, uint64_t seed,
                   const struct order *order, const char *what);

int remote_peer_main(int channel);

#endif
