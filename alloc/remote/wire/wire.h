/*
 * Wire: what all the remote formats share, and the descriptor. docs/remote.md ("Wire formats")
 * gives the layouts. Integers are unsigned and little-endian, and may lie at any address.
 *
 * Every format opens with a magic number, which holds a letter and a version. News and
 * acknowledgements also have a checksum, which finds damage and truncation but not forgery.
 */
#ifndef ALLOC_WIRE_H
#define ALLOC_WIRE_H

#include <rmaheap_remote.h>

#include "alloc/base/error.h"

#include <endian.h>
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

/* Records why `bytes` do not open with `magic`. `what` is a static string. */
void wire_explain_magic(const unsigned char *bytes, unsigned magic, const char *what);

/* Writes the magic and the checksum of a message of at least 8 bytes, or checks them. */
void wire_seal(unsigned char *bytes, size_t length, unsigned magic);
rmh_status_t wire_check(const unsigned char *bytes, size_t length, unsigned magic,
                        const char *what);

/*
 * A descriptor names a block, or a part of one, to a peer. It holds no address and no key, so it
 * resolves only after the news of its pool. It needs no checksum: whatever it says, it resolves
 * inside a pool whose key the peer has, or is refused. It does not keep its block alive.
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

/* As descriptor_decode(), for a descriptor that must come from rmh_lend on the given heap. */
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
