/*
 * Ring: the bytes by which one peer frees what it holds on loan. The peer writes every word and
 * the owner only reads, so no word needs a NIC's atomics. All numbers are little-endian.
 *
 *   Handshake   0 ring's address (8)   8 max_loans (4)   12 salt (4)   16 packed key (the rest)
 *   Ring       0 stray word (8)       64 entries (8 each), max_loans rounded up to a power of two
 *
 * The handshake travels in the first news, whose version covers this format.
 *
 * An entry is 56 bits, a slot (low 24) and a generation (high 32), spread over the low seven bits
 * of its eight bytes. The top bit of every byte is a mark: 1 on the first lap, then 0, and so on.
 * A word counts only when all eight marks are of this lap, so a torn put is not read early, and a
 * put that overtakes another waits for it. The peer's nth free goes to entry n modulo their number.
 *
 * A slot's nth loan has generation (salt + n) mod (2^32 - 1) + 1. The salt differs between peers,
 * so one's descriptor means nothing to another. A slot is lent again only after its entry has been
 * read, so at most max_loans entries are unread, and there is no need for credits.
 *
 * The peer writes an entry only for a slot's next generation. It counts any other free, repeated,
 * late or made up, in the stray word: a first-lap entry whose generation is the count.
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
