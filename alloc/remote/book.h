/*
 * Book: the blocks that one peer holds on loan, and their collection from its ring (ring.h).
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
#ifndef ALLOC_BOOK_H
#define ALLOC_BOOK_H

#include "alloc/heap/heap.h"

#include <rmaheap_remote.h>

/* How long to wait for a thread that is collecting. */
#define COLLECTOR_PATIENCE (10 * MILLISECOND)

struct book;

/* `max_loans` is from 1 to RING_LOANS_MAX. */
rmh_status_t book_open(rmh_heap_t *heap, size_t max_loans, struct book **opened);

/* Reads no more than the peer could have freed when it began, however fast the peer writes. */
size_t book_collect(struct book *book, struct cache *cache);

/* Frees what is on loan. Collection may overlap this, but not the close. */
void book_take_back(struct book *book);
void book_close(struct book *book);

/* The calls from here on also take NULL, as a book with no loans to give. */

/* The bytes for borrower_open(), of which a NULL book has none. */
size_t book_greeting_bytes(const struct book *book);
void book_greet(const struct book *book, unsigned char *greeting);

/* `address` must start a live block. A generation is never 0. */
rmh_status_t book_lend(struct book *book, void *address, uint32_t *slot, uint32_t *generation);

/* RMH_OK, RMH_ERR_BUSY, or RMH_ERR_INVALID for no loan of this book. It collects if need be. */
rmh_status_t book_ended(struct book *book, uint32_t slot, uint32_t generation);

/* Fills in `loans`, `frees` and `refused_frees`. */
void book_stats(const struct book *book, rmh_peer_stats_t *stats);

#endif
