/*
 * The loan table: the blocks that one peer holds on loan, and their collection from its ring
 * (ring.h).
 *
 * The table of loans is the truth, and the peer cannot reach it. A loan is a slot and that slot's
 * generation, and ends by one CAS, so it ends once. Any number of threads may collect at once: each
 * claims one entry by moving the ring's head, so a stalled collector holds back one block and
 * nobody waits for it. It claims inside an in-flight section (op.h), so the heap is not called
 * full meanwhile.
 *
 * A loan owns the reference that it was given, and takes a spare one. So if the owner frees a lent
 * block by mistake, the block stays out of use until the loan ends, and is then freed once. After
 * two such frees it is gone, and the loan's end frees nothing unless its address has been lent or
 * retained again.
 *
 * A ring is a registration of its own, so no other peer's key opens it. It is not a pool: it is
 * outside max_bytes, max_pools, the statistics and the events, and lies in host memory
 * (ring_memory.h).
 */
#ifndef ALLOC_LOANS_H
#define ALLOC_LOANS_H

#include <rmaheap_remote.h>

#include "alloc/core/heap.h"

/* How long to wait for a thread that is collecting. */
#define COLLECTOR_TIMEOUT (10 * MILLISECOND)

struct loan_table;

/* `max_loans` is from 1 to RING_LOANS_MAX. */
rmh_status_t loan_table_open(rmh_heap_t *heap, uint64_t chosen, size_t max_loans,
                             struct loan_table **opened);

/* Returns the number of blocks freed. Reads at most max_loans entries, so that it ends however fast
 * the peer writes. */
size_t loan_table_collect(struct loan_table *table, struct cache *cache);

/* Frees what is on loan. A collection may overlap this call, but not loan_table_close(). */
void loan_table_take_back(struct loan_table *table);
void loan_table_close(struct loan_table *table);

/* The calls from here on also take NULL, as a table with no loans to give. */

/* Whether any loan has not been collected yet. Any thread may call it. */
bool loan_table_has_loans(const struct loan_table *table);

/* The handshake tells the peer of its ring, in the first news. Returns its length, and writes it
 * unless `handshake` is NULL. The table must not be NULL. */
size_t loan_table_write_handshake(const struct loan_table *table, unsigned char *handshake);

/* `address` must start a live block. A generation is never 0. */
rmh_status_t loan_table_lend(struct loan_table *table, void *address, uint32_t *slot,
                             uint32_t *generation);

/* RMH_OK, RMH_ERR_BUSY, or RMH_ERR_INVALID for no loan of this table. It collects if need be. */
rmh_status_t loan_table_ended(struct loan_table *table, uint32_t slot, uint32_t generation);

/* Fills in `loans`, `frees` and `refused_frees`. */
void loan_table_stats(const struct loan_table *table, rmh_peer_stats_t *stats);

/*
 * Lenders: the heap's list of open loan tables, from which any thread may collect.
 *
 * Collectors count themselves in and out at a lender's gate, and a table is closed only once its
 * gate is shut and empty. A collector that stalls inside delays that close, and nothing else.
 */

/* NULL is a lender with no loans to give, and every call takes it. */
struct lender;

/* These three are the heap's extension (owner.h), and act on all its lenders. */
size_t lenders_collect(rmh_heap_t *heap, struct cache *cache);
bool lenders_have_loans(rmh_heap_t *heap);
void lenders_destroy(rmh_heap_t *heap);

/* Needs owner_open(). Gives NULL if `max_loans` is 0. The ring gets the `chosen` keys (news.h). */
rmh_status_t lender_open(rmh_heap_t *heap, uint64_t chosen, size_t max_loans,
                         struct lender **lender);

/* Frees what is on loan. Collection may overlap it. */
void lender_close(struct lender *lender);

struct loan_table *lender_table(const struct lender *lender);

#endif
