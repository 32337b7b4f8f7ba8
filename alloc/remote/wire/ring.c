#include "alloc/remote/wire/ring.h"

#include "alloc/remote/wire/wire.h"
#include "atomics/bits.h"
#include "atomics/sync.h"

#define LAP_BITS UINT64_C(0x8080808080808080)

enum {
    SLOT_BITS = 24,
    BITS_PER_BYTE = 7,
    BYTE_MASK = (1 << BITS_PER_BYTE) - 1,
};

static uint64_t entry_count(const struct ring *ring)
{
    expects(ring->max_loans != 0 && ring->max_loans <= RING_LOANS_MAX);
    return bit(last_bit(2 * (uint64_t)ring->max_loans - 1));
}

static uint64_t lap_bits_at(const struct ring *ring, uint64_t position)
{
    return position & entry_count(ring) ? 0 : LAP_BITS;
}

size_t ring_bytes(const struct ring *ring)
{
    return (RING_FIRST_WORD + entry_count(ring)) * sizeof(uint64_t);
}

size_t ring_word(const struct ring *ring, uint64_t position)
{
    return RING_FIRST_WORD + (position & (entry_count(ring) - 1));
}

uint32_t ring_generation(const struct ring *ring, uint64_t loan_number)
{
    return (uint32_t)((ring->salt + loan_number) % UINT32_MAX + 1);
}

uint64_t ring_encode(const struct ring *ring, uint64_t position, struct ring_entry entry)
{
    expects(entry.slot < RING_LOANS_MAX);
    uint64_t bits = (uint64_t)entry.generation << SLOT_BITS | entry.slot;
    uint64_t word = lap_bits_at(ring, position);
    for (size_t i = 0; i < sizeof word; i++) {
        word |= (bits >> i * BITS_PER_BYTE & BYTE_MASK) << i * 8;
    }
    return htole64(word);
}

bool ring_decode(const struct ring *ring, uint64_t position, uint64_t word,
                 struct ring_entry *entry)
{
    if ((word & LAP_BITS) != lap_bits_at(ring, position)) {
        return false;
    }
    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof word; i++) {
        bits |= (le64toh(word) >> i * 8 & BYTE_MASK) << i * BITS_PER_BYTE;
    }
    *entry = (struct ring_entry){bits & low_bits(SLOT_BITS), (uint32_t)(bits >> SLOT_BITS)};
    return true;
}

void ring_write_handshake(const struct ring *ring, unsigned char handshake[RING_HANDSHAKE_BYTES])
{
    wire_put64(handshake, ring->address);
    wire_put32(handshake + 8, ring->max_loans);
    wire_put32(handshake + 12, ring->salt);
}

rmh_status_t ring_read_handshake(const unsigned char *handshake, size_t length, struct ring *ring)
{
    if (length <= RING_HANDSHAKE_BYTES) {
        return fail(RMH_ERR_INVALID, "the news of a ring has only {count} bytes, so it has no key",
                    length);
    }
    *ring =
        (struct ring){wire_get64(handshake), wire_get32(handshake + 8), wire_get32(handshake + 12)};
    if (ring->max_loans == 0 || ring->max_loans > RING_LOANS_MAX ||
        ring->address % sizeof(uint64_t) != 0 || ring->address > UINT64_MAX - ring_bytes(ring)) {
        return fail(RMH_ERR_INVALID, "the news has an impossible ring: {count} loans at {hex}",
                    ring->max_loans, ring->address);
    }
    return RMH_OK;
}
