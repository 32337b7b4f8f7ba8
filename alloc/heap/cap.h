/*
 * The cap: what counts against max_bytes and max_pools.
 *
 * A pool is charged from before it is registered until after it is released, so the cap is never
 * exceeded. It is settled while it is listed or lingers. Charged but not settled, it is on its way
 * in or out, and the heap cannot yet be called full.
 */
#ifndef ALLOC_CAP_H
#define ALLOC_CAP_H

#include "alloc/heap/heap.h"

enum outlook {
    OUTLOOK_ROOM,    /* the caps allow the pool */
    OUTLOOK_PENDING, /* they do not, but a pool is on its way in or out */
    OUTLOOK_CAPPED,  /* they do not, and every pool that they count is listed or lingers */
};

enum outlook cap_outlook(const rmh_heap_t *heap, size_t bytes);

/* Whether max_bytes alone would allow a pool. */
bool cap_allows_bytes(const rmh_heap_t *heap, size_t bytes);

/* Charges one pool to max_pools. Returns how many were left, this one included, or 0. */
size_t cap_charge_pool(rmh_heap_t *heap);

/* Charges as much of `wanted` as the cap allows and returns it, or 0 if that is under `least`. */
size_t cap_charge_bytes(rmh_heap_t *heap, size_t least, size_t wanted, size_t unit);

/* The smallest next pool with which `pools` more can reach max_bytes, the last taking the rest. */
size_t cap_share(const rmh_heap_t *heap, size_t pools);

void cap_settle(rmh_heap_t *heap, size_t length);
void cap_unsettle(rmh_heap_t *heap, size_t length);

/* Starts a listed pool on its way out, unless fewer than `keep` bytes would remain. */
bool cap_discount(rmh_heap_t *heap, size_t length, size_t keep);

/* The first gives back part of a pool's charge, and the second the pool and the rest. */
void cap_refund_bytes(rmh_heap_t *heap, size_t bytes);
void cap_refund(rmh_heap_t *heap, size_t length);

#endif
