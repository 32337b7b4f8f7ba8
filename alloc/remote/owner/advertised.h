/*
 * Advertised pools: the pools that one peer has been told of, each under a reference
 * (pools/trim.h).
 *
 * - A reference is taken before the key is written. It ends when the peer is dropped, or
 *   acknowledges the pool's retirement. So a key is good for as long as the peer may use it.
 * - A pool that is retired before a peer is told of it is never mentioned to that peer.
 * - Pools get their ids before they are listed, so they can be listed out of order. The watermark
 *   moves only when every pool that has an id is listed or gone, and all listed ones are sent.
 */
#ifndef ALLOC_ADVERTISED_H
#define ALLOC_ADVERTISED_H

#include "alloc/core/heap.h"
#include "alloc/remote/wire/news.h"

struct advertised_pool {
    struct pool *pool;
    uint64_t retired_in; /* the sequence of the news that retired it, or 0 */
};

/* Starts zeroed, but for `chosen`. */
struct advertised {
    uint64_t chosen;               /* a bit for each key that the peer is sent (news.h) */
    struct advertised_pool *pools; /* by id */
    size_t count;
    size_t capacity;
    uint64_t watermark;   /* each pool with an id up to this has been sent, or is gone */
    uint64_t retirements; /* the heap's count of them, when they were last all sent */
};

/* True if no pool has been added or retired since advertised_write() last finished. */
bool advertised_is_current(const struct advertised *advertised, const rmh_heap_t *heap);

/* Writes what fits, as message `sequence`. On a failure, what was written must still be sent. */
rmh_status_t advertised_write(struct advertised *advertised, rmh_heap_t *heap, uint64_t sequence,
                              struct news_writer *writer);

/* Ends the references on the pools retired up to `sequence`. */
void advertised_acknowledge(struct advertised *advertised, rmh_heap_t *heap, uint64_t sequence);

/* Ends all references. */
void advertised_close(struct advertised *advertised, rmh_heap_t *heap);

size_t advertised_count_retired(const struct advertised *advertised);

#endif
