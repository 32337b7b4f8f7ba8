/*
 * Ring: the words by which one peer frees what it holds on loan. docs/remote.md ("Wire formats")
 * gives the layout. The peer writes and the owner only reads, so no word needs a NIC's atomics.
 *
 * Each byte of an entry has a lap bit, and the entry counts only when all eight are of this lap. So
 * a torn put is not read early, and a put that overtakes another is not read before it.
 *
 * Generations are salted for each peer, so one peer's descriptor frees nothing of another's. A slot
 * is lent again only after its entry has been read, so at most max_loans entries are ever unread.
 *
 * The peer writes an entry only for a slot's next generation. It counts any other free (repeated,
 * late or made up) in the stray word.
 *
 * The owner reads entries in order, and finds one of three things:
 *   - a loan, which ends;
 *   - the next generation of a slot that is not lent, which is refused, and never given out;
 *   - anything else, which is refused once and stays at the head until a true free overwrites it.
 * So garbage frees nothing, takes constant time, and does not put the two sides out of step. A peer
 * that overwrites its own unread entries loses those frees until it is dropped.
 */
#ifndef ALLOC_RING_H
#define ALLOC_RING_H

#include <rmaheap.h>

#include <stdbool.h>

enum {
    RING_LOANS_MAX = 1 << 24,
    RING_HANDSHAKE_BYTES = 16, /* before the key */
    RING_STRAY_WORD = 0,
    RING_FIRST_WORD = 8,
};

struct ring {
    uint64_t address;
    uint32_t max_loans;
    uint32_t salt;
};

struct ring_entry {
    uint32_t slot;
    uint32_t generation;
};

size_t ring_bytes(const struct ring *ring);

/* Which word holds the free at `position`, counted from the first ever. */
size_t ring_word(const struct ring *ring, uint64_t position);

uint32_t ring_generation(const struct ring *ring, uint64_t loan_number);

/* A word is as it lies in memory. Decoding fails unless all of it was written on this lap. */
uint64_t ring_encode(const struct ring *ring, uint64_t position, struct ring_entry entry);
bool ring_decode(const struct ring *ring, uint64_t position, uint64_t word,
                 struct ring_entry *entry);

void ring_write_handshake(const struct ring *ring, unsigned char handshake[RING_HANDSHAKE_BYTES]);

/* Succeeds only if a key of at least one byte follows. */
rmh_status_t ring_read_handshake(const unsigned char *handshake, size_t length, struct ring *ring);

#endif
