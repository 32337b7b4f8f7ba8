/*
 * Wire: what all the remote formats share. Integers are unsigned and little-endian, at any address.
 *
 * Every format opens with the same four bytes:
 *
 *    0  1  kind: 'D' descriptor, 'N' news, 'A' acknowledgement
 *    1  1  version, which is 1
 *    2  2  zero
 *
 * News and acknowledgements go on with a checksum in bytes 4 to 7: the 32-bit FNV-1a hash of all
 * the bytes from 8 on. It finds damage and truncation. It does not stop forgery.
 */
#ifndef ALLOC_WIRE_H
#define ALLOC_WIRE_H

#include <rmaheap_remote.h>

#include <endian.h>
#include <stdbool.h>
#include <string.h>

enum {
    WIRE_VERSION = 1,
    WIRE_DESCRIPTOR = 'D',
    WIRE_NEWS = 'N',
    WIRE_ACK = 'A',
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

/* The first four bytes of a format, as an integer. */
static inline uint32_t wire_tag(unsigned kind)
{
    return kind | WIRE_VERSION << 8;
}

/* Whether [offset, offset + length) lies in [0, limit). It cannot overflow. */
static inline bool wire_within(uint64_t offset, uint64_t length, uint64_t limit)
{
    return offset <= limit && length <= limit - offset;
}

/* Records why `bytes` do not open with the tag of `kind`. `what` is a static string. */
void wire_explain_tag(const unsigned char *bytes, unsigned kind, const char *what);

/* Writes the tag and the checksum of a message of at least 8 bytes, or checks them. */
void wire_seal(unsigned char *bytes, size_t length, unsigned kind);
rmh_status_t wire_check(const unsigned char *bytes, size_t length, unsigned kind, const char *what);

#endif
