/*
 * A position, a word and a handshake. A handshake that decodes gives a ring that holds every entry.
 * An entry that decodes encodes to the same word, and does not count on the next lap.
 */
#include "alloc/remote/wire/ring.h"
#include "alloc/tests/remote/fuzz/fuzz.h"

static void try_entry(const struct ring *ring, uint64_t position, uint64_t word)
{
    size_t words = ring_bytes(ring) / sizeof word;
    expect(ring_word(ring, position) >= RING_FIRST_WORD && ring_word(ring, position) < words);
    expect(words - RING_FIRST_WORD >= ring->max_loans);
    expect(ring_generation(ring, position) != 0);
    struct ring_entry entry;
    if (ring_decode(ring, position, word, &entry)) {
        expect(ring_encode(ring, position, entry) == word);
        expect(!ring_decode(ring, position + words - RING_FIRST_WORD, word, &entry));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ring ring;
    if (size >= 16 && accepted(ring_read_handshake(data + 16, size - 16, &ring))) {
        expect(ring.address + ring_bytes(&ring) > ring.address);
        try_entry(&ring, wire_get64(data), wire_get64(data + 8));
    }
    return 0;
}
