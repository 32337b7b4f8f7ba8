#include "alloc/remote/wire/wire.h"

#include "atomics/sync.h"

enum {
    CHECKSUM_AT = 4,
    BODY_AT = 8,
};

static uint32_t checksum(const unsigned char *bytes, size_t length)
{
    uint32_t hash = UINT32_C(2166136261);
    for (size_t i = BODY_AT; i < length; i++) {
        hash = (hash ^ bytes[i]) * UINT32_C(16777619);
    }
    return hash;
}

void wire_explain_magic(const unsigned char *bytes, unsigned magic, const char *what)
{
    if (bytes[0] == (magic & 0xFF) && bytes[1] != magic >> 8) {
        (void)fail(
            RMH_ERR_INVALID,
            "cannot read {text} of version {count}: this library reads up to version {count}; "
            "run the same release on both sides",
            what, bytes[1], magic >> 8);
    } else {
        (void)fail(RMH_ERR_INVALID, "these bytes are not {text}: they open with {hex}", what,
                   wire_get32(bytes));
    }
}

void wire_seal(unsigned char *bytes, size_t length, unsigned magic)
{
    wire_put32(bytes, magic);
    wire_put32(bytes + CHECKSUM_AT, checksum(bytes, length));
}

rmh_status_t wire_check(const unsigned char *bytes, size_t length, unsigned magic, const char *what)
{
    expects(length >= BODY_AT);
    if (wire_get32(bytes) != magic) {
        wire_explain_magic(bytes, magic, what);
        return RMH_ERR_INVALID;
    }
    if (wire_get32(bytes + CHECKSUM_AT) != checksum(bytes, length)) {
        return fail(RMH_ERR_INVALID,
                    "the checksum of {text} of {size} is wrong: deliver each message whole and "
                    "unchanged",
                    what, length);
    }
    return RMH_OK;
}
