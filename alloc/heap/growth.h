/*
 * Growth: adding pools without a lock.
 *
 * A thread takes a ticket, charges the cap, registers, publishes the pool and returns the ticket.
 * At most two tickets are out, so a burst of threads cannot stampede, and one stalled registration
 * does not stop the others. Threads that the listed pools can serve never come here.
 */
#ifndef ALLOC_GROWTH_H
#define ALLOC_GROWTH_H

#include "alloc/heap/heap.h"
#include "atomics/backoff.h"

/* How long a thread waits for others' registrations before it gives up with RMH_ERR_AGAIN. */
#define GROWTH_PATIENCE (5 * SECOND)

enum outlook {
    OUTLOOK_ROOM,    /* the caps allow the pool */
    OUTLOOK_PENDING, /* they do not, but a pool is on its way in or out */
    OUTLOOK_CAPPED,  /* they do not, and every pool that they count is listed or lingers */
};

enum outlook growth_outlook(const rmh_heap_t *heap, size_t bytes);

/* Whether max_bytes alone would allow a pool. */
bool growth_allows_bytes(const rmh_heap_t *heap, size_t bytes);

/* The second ticket goes only to a thread that has waited a while. */
bool growth_take_ticket(rmh_heap_t *heap, const struct backoff *wait, struct transit *transit);
void growth_return_ticket(rmh_heap_t *heap);

/* The size that the next pool should have, if it is for blocks of `block_bytes`. */
size_t growth_step(const rmh_heap_t *heap, size_t block_bytes);

/*
 * The same, for the holder of a ticket. A heap that must grow although blocks are coming back is
 * probably near its peak, where most of a full step would never be used, so it takes a short one.
 */
size_t growth_step_on_demand(rmh_heap_t *heap, size_t block_bytes);

/*
 * Registers a pool of `wanted` bytes, or as few as `least` if limits or the provider demand. Only
 * the address map knows it until growth_publish(). RMH_OK with a NULL pool: the cap has no room.
 */
rmh_status_t growth_register(rmh_heap_t *heap, size_t least, size_t wanted, struct pool **pool,
                             struct transit *transit);

void growth_publish(rmh_heap_t *heap, struct pool *pool, struct transit *transit);

/* Registers and publishes, with the same meaning of RMH_OK. `added` may be 0. */
rmh_status_t growth_add(rmh_heap_t *heap, size_t least, size_t wanted, size_t *added,
                        struct transit *transit);

/* Adds at least `bytes` of pools to a heap that is being created. */
rmh_status_t growth_start(rmh_heap_t *heap, size_t bytes, enum pool_kind kind);

/* Charges, registers if `kind` says so, and publishes a range that the caller owns. */
rmh_status_t growth_adopt(rmh_heap_t *heap, const rmh_region_t *region, enum pool_kind kind,
                          struct transit *transit);

/* Says that a charged pool is no longer on its way in or out, or that it is again. */
void growth_settle(rmh_heap_t *heap, size_t length);
void growth_unsettle(rmh_heap_t *heap, size_t length);

/* A pool leaves in these three steps. The first refuses if fewer than `keep` bytes would remain. */
bool growth_discount(rmh_heap_t *heap, size_t length, size_t keep);
void growth_deregister(rmh_heap_t *heap, struct pool *pool);
void growth_refund(rmh_heap_t *heap, size_t length);

#endif
