/*
 * Lender: the blocks that one peer holds on loan, and their collection from its ring (ring.h).
 *
 * The table of loans is the truth, and the peer cannot reach it. A loan is a slot and that slot's
 * generation, and ends by one CAS, so it ends once. Any number of threads may collect at once: each
 * claims one entry by moving the ring's head, so one that stops holds back one block and nobody
 * waits for it. It does so inside a transit (ledger.h), so the heap is not called full meanwhile.
 *
 * A loan owns the reference that it was given, and takes a spare one. So if the owner frees a lent
 * block by mistake, the block stays out of use until the loan ends, and is then freed once. After
 * two such frees it is gone, and the loan's end frees nothing unless its address has been lent or
 * retained again.
 *
 * A ring is a registration of its own, so no other peer's key opens it. It is not a pool: it is
 * outside max_bytes, max_pools, the statistics and the events, and lies in plain host memory. A
 * custom provider is asked for it like a pool, and there alone the heap touches the bytes.
 */
#ifndef ALLOC_LENDER_H
#define ALLOC_LENDER_H

#include "alloc/heap/heap.h"

#include <rmaheap_remote.h>

/* NULL is a lender with no loans to give, and every call takes it. */
struct lender;

/* Gives NULL if `max_loans` is 0. */
rmh_status_t lender_open(rmh_heap_t *heap, size_t max_loans, struct lender **lender);

/* Frees what is on loan. Collection may overlap it. */
void lender_close(struct lender *lender);

/* The bytes for borrower_open(), of which a NULL lender has none. */
size_t lender_greeting_bytes(const struct lender *lender);
void lender_greet(const struct lender *lender, unsigned char *greeting);

/* `address` must start a live block. A generation is never 0. */
rmh_status_t lender_lend(struct lender *lender, void *address, uint32_t *slot,
                         uint32_t *generation);

/* RMH_OK, RMH_ERR_BUSY, or RMH_ERR_INVALID for no loan of this lender. It collects if need be. */
rmh_status_t lender_ended(struct lender *lender, uint32_t slot, uint32_t generation);

/* Fills in `loans`, `frees` and `refused_frees`. */
void lender_stats(const struct lender *lender, rmh_peer_stats_t *stats);

#endif
