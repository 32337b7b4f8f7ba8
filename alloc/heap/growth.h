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

/* The second ticket goes only to a thread that has waited a while. */
bool growth_take_ticket(rmh_heap_t *heap, const struct backoff *wait, struct call *call);
void growth_return_ticket(rmh_heap_t *heap);

/*
 * Registers a pool of `wanted` bytes, or as few as `least` if limits or the provider demand. Only
 * the address map knows it until growth_publish(). RMH_OK with a NULL pool: the cap has no room.
 */
rmh_status_t growth_register(rmh_heap_t *heap, size_t least, size_t wanted, struct pool **pool,
                             struct call *call);

/* `request` and `batch` are as for store_add(). */
void growth_publish(rmh_heap_t *heap, struct pool *pool, const struct request *request,
                    struct batch *batch, struct call *call);

/* Registers and publishes, with the same meaning of RMH_OK. `added` may be 0. */
rmh_status_t growth_add(rmh_heap_t *heap, size_t least, size_t wanted, size_t *added,
                        struct call *call);

/* Adds at least `bytes` of pools to a heap that is being created. */
rmh_status_t growth_start(rmh_heap_t *heap, size_t bytes, enum pool_kind kind);

/* Charges, registers if `kind` says so, and publishes a range that the caller owns. */
rmh_status_t growth_adopt(rmh_heap_t *heap, const rmh_region_t *region, enum pool_kind kind,
                          struct call *call);

/* For a pool that has been discounted and unlisted. */
void growth_deregister(rmh_heap_t *heap, struct pool *pool);

#endif
