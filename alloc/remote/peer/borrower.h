/*
 * Borrower: the peer's end of a ring (ring.h). A free is one put, or one store where UCX can map
 * the ring.
 *
 * It counts each slot's loans as the owner does, so it knows which generation may be freed next.
 * Any other free is a stray: it is reported in the ring's stray word, and takes no entry. So no
 * number of repeated or late frees can overrun the ring.
 */
#ifndef ALLOC_BORROWER_H
#define ALLOC_BORROWER_H

#include <rmaheap_remote.h>

/* NULL is a borrower that was offered no loans, and every call takes it. */
struct borrower;

/* Takes what loan_table_write_handshake() wrote, which is untrusted. Gives NULL if `length` is 0.
 */
rmh_status_t borrower_open(struct ucp_ep *endpoint, const unsigned char *handshake, size_t length,
                           struct borrower **borrower);

/* Does not wait. Puts that are under way keep what they need until they end. */
void borrower_close(struct borrower *borrower);

rmh_status_t borrower_free(struct borrower *borrower, uint32_t slot, uint32_t generation);

#endif
