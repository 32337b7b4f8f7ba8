/*
 * Told: the pools that one peer has been told of, each under a hold (heap/hold.h).
 *
 * - A hold is taken before the key is written, and ends when the peer acknowledges the news that
 *   retired the pool, or is dropped. So a key is good for as long as the peer may use it.
 * - A pool that is retired before a peer is told of it is never mentioned to that peer.
 * - Pools get their ids before they are listed, so they can be listed out of order. The horizon
 *   moves only to a moment when none was in between, and only once all listed pools are told.
 */
#ifndef ALLOC_TOLD_H
#define ALLOC_TOLD_H

#include "alloc/heap/heap.h"
#include "alloc/remote/news.h"

struct told_pool {
    struct pool *pool;
    uint64_t retired_in; /* the sequence of the news that said so, or 0 */
};

/* Starts zeroed. */
struct told {
    struct told_pool *pools; /* by id */
    size_t count;
    size_t capacity;
    uint64_t horizon;
    uint64_t retirements; /* of the heap's, those that have been looked for */
};

/* If so, told_write() would write nothing. */
bool told_is_current(const struct told *told, const rmh_heap_t *heap);

/* Writes what fits, as message `sequence`. On a failure, what was written must still be sent. */
rmh_status_t told_write(struct told *told, rmh_heap_t *heap, uint64_t sequence,
                        struct news_writer *writer);

/* Ends the holds on the pools retired up to `sequence`. */
void told_acknowledge(struct told *told, rmh_heap_t *heap, uint64_t sequence);

/* Ends all holds. */
void told_close(struct told *told, rmh_heap_t *heap);

size_t told_count_retired(const struct told *told);

#endif
