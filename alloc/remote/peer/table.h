/* The two parts of a table (table.c): its directory of pools, and its end of the ring. */
#ifndef ALLOC_PEER_TABLE_H
#define ALLOC_PEER_TABLE_H

#include "alloc/remote/peer/route.h"

/*
 * Directory: the pools that a peer knows, in a hash table by id that is at most half full.
 *
 * A pool that is absent is gone if its id is within the watermark, and yet to come if it is beyond.
 * So a retired pool needs an entry only until the watermark passes it, and memory follows the live
 * pools. News is applied to a copy, so refused news changes nothing.
 */

enum {
    DIRECTORY_POOLS_MAX = 1 << 16
};

struct known_pool {
    uint64_t id;     /* 0 in an empty slot */
    uint64_t length; /* 0 once it is retired */
    struct unpacked_key key;
    struct key_list *list; /* all the keys that the owner has sent */
};

/* Starts zeroed. */
struct directory {
    struct known_pool *slots;
    size_t size; /* a power of two */
    size_t count;
    uint64_t watermark;
};

/* The slot of the pool, or the empty one that it would take. `size` must not be 0. */
static inline struct known_pool *directory_slot(const struct directory *directory, uint64_t id)
{
    for (uint64_t at = id * UINT64_C(0x9e3779b97f4a7c15) >> 32;; at++) {
        struct known_pool *slot = &directory->slots[at & (directory->size - 1)];
        if (slot->id == id || slot->id == 0) {
            return slot;
        }
    }
}

/* Makes the directory that follows `old` and `news`. Its added pools have no keys yet. */
rmh_status_t directory_follow(const struct directory *old, const struct news *news,
                              struct directory *next);

void directory_destroy(struct directory *directory);

/*
 * Borrower: the peer's end of a ring (ring.h). A free is one word, which the route writes behind
 * the transfers that have completed.
 *
 * It counts each slot's loans as the owner does, so it knows which generation may be freed next.
 * Any other free is a stray: it is reported in the ring's stray word, and takes no entry. So no
 * number of repeated or late frees can overrun the ring.
 */

/* NULL is a borrower that was offered no loans, and every call takes it. */
struct borrower;

rmh_status_t borrower_open(struct route *route, const struct ring *ring,
                           const struct listed_key *key, struct borrower **borrower);

/* Returns at once, even if frees are still under way. */
void borrower_close(struct borrower *borrower);

rmh_status_t borrower_free(struct borrower *borrower, uint32_t slot, uint32_t generation);

#endif
