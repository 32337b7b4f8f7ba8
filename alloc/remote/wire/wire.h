/*
 * Wire: what all the remote formats share. Integers are unsigned and little-endian, at any address.
 *
 * Every format opens with the same four bytes:
 *
 *    0  1  kind: 'D' descriptor, 'N' news, 'A' acknowledgement
 *    1  1  version, which is 1, or for news 1 or 2
 *    2  2  zero
 *
 * News and acknowledgements go on with a checksum in bytes 4 to 7: the 32-bit FNV-1a hash of all
 * the bytes from 8 on. It finds damage and truncation. It does not stop forgery.
 */
#ifndef ALLOC_WIRE_H
#define ALLOC_WIRE_H

#include <rmaheap_remote.h>

#include "alloc/base/error.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

/* The first four bytes of each format, as an integer. */
enum {
    WIRE_DESCRIPTOR = 'D' | 1 << 8,
    WIRE_NEWS = 'N' | 1 << 8,
    WIRE_NEWS_2 = 'N' | 2 << 8,
    WIRE_ACK = 'A' | 1 << 8,
};

static inline uint32_t wire_get32(const unsigned char *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

static inline uint64_t wire_get64(const unsigned char *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static inline void wire_put32(unsigned char *at, uint32_t value)
{
    value = htole32(value);
    memcpy(at, &value, sizeof value);
}

static inline void wire_put64(unsigned char *at, uint64_t value)
{
    value = htole64(value);
    memcpy(at, &value, sizeof value);
}

/* Whether [offset, offset + length) lies in [0, limit). It cannot overflow. */
static inline bool wire_within(uint64_t offset, uint64_t length, uint64_t limit)
{
    return offset <= limit && length <= limit - offset;
}

/* Records why `bytes` do not open with `tag`. `what` is a static string. */
void wire_explain_magic(const unsigned char *bytes, unsigned tag, const char *what);

/* Writes the tag and the checksum of a message of at least 8 bytes, or checks them. */
void wire_seal(unsigned char *bytes, size_t length, unsigned tag);
rmh_status_t wire_check(const unsigned char *bytes, size_t length, unsigned tag, const char *what);

/*
 * Descriptor: the 48 bytes that name a block, or a part of one, to a peer.
 *
 *    0  4  tag 'D' (wire.h)
 *    4  4  slot of the loan; 0 if the block is not lent
 *    8  8  id of the heap: random, and never 0
 *   16  8  id of the pool: never 0, and never given twice by one heap
 *   24  8  offset from the pool's base
 *   32  8  length, which may be 0
 *   40  8  generation of the loan, below 2^32; 0 if the block is not lent
 *
 * It holds no address and no key, so it is of use only with the news of its pool. It has no
 * checksum: whatever it says, it resolves inside a pool that the peer has the key of, or is
 * refused. It does not keep the block alive, and nothing tells a peer that the block has been
 * freed.
 */

struct descriptor {
    uint64_t heap_id;
    uint64_t pool_id;
    uint64_t offset;
    uint64_t length;
    uint64_t generation;
    uint32_t slot;
};

static inline void descriptor_encode(const struct descriptor *fields, rmh_descriptor_t *descriptor)
{
    unsigned char *bytes = descriptor->bytes;
    wire_put32(bytes, WIRE_DESCRIPTOR);
    wire_put32(bytes + 4, fields->slot);
    wire_put64(bytes + 8, fields->heap_id);
    wire_put64(bytes + 16, fields->pool_id);
    wire_put64(bytes + 24, fields->offset);
    wire_put64(bytes + 32, fields->length);
    wire_put64(bytes + 40, fields->generation);
}

static inline rmh_status_t descriptor_decode(const rmh_descriptor_t *descriptor,
                                             struct descriptor *fields)
{
    const unsigned char *bytes = descriptor->bytes;
    if (wire_get32(bytes) != WIRE_DESCRIPTOR) {
        wire_explain_magic(bytes, WIRE_DESCRIPTOR, "a descriptor");
        return RMH_ERR_INVALID;
    }
    *fields = (struct descriptor){
        .slot = wire_get32(bytes + 4),
        .heap_id = wire_get64(bytes + 8),
        .pool_id = wire_get64(bytes + 16),
        .offset = wire_get64(bytes + 24),
        .length = wire_get64(bytes + 32),
        .generation = wire_get64(bytes + 40),
    };
    if (fields->heap_id == 0 || fields->pool_id == 0 ||
        !wire_within(fields->offset, fields->length, UINT64_MAX)) {
        return fail(RMH_ERR_INVALID,
                    "the descriptor is damaged: it names {size} at offset {count} in pool {count} "
                    "of heap {hex}",
                    fields->length, fields->offset, fields->pool_id, fields->heap_id);
    }
    return RMH_OK;
}

#define fail_other_heap()                                                                          \
    fail(RMH_ERR_INVALID, "the descriptor is of another heap: use it with its own owner")

/* The same, for one that must come from rmh_lend on the given heap. */
static inline rmh_status_t descriptor_decode_loan(const rmh_descriptor_t *descriptor,
                                                  uint64_t heap_id, struct descriptor *fields)
{
    rmh_status_t status = descriptor_decode(descriptor, fields);
    if (status != RMH_OK) {
        return status;
    }
    if (fields->heap_id != heap_id) {
        return fail_other_heap();
    }
    if (fields->generation == 0 || fields->generation > UINT32_MAX) {
        return fail(RMH_ERR_INVALID, "the descriptor names no loan: it must come from rmh_lend");
    }
    return RMH_OK;
}

#endif
