#include "common/protocol.h"

#include <endian.h>
#include <string.h>

static const char magic[8] = "BLOB/02\n";

_Static_assert(sizeof magic + sizeof(request_t) == REQUEST_BYTES, "a request is whole words");
_Static_assert(sizeof magic + sizeof(reply_t) == REPLY_BYTES, "a reply is whole words");

/* Host order to little-endian, which is also the way back. */
static void convert_words(void *to, const void *from, size_t length)
{
    for (size_t offset = 0; offset < length; offset += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)from + offset, sizeof word);
        word = htole64(word);
        memcpy((char *)to + offset, &word, sizeof word);
    }
}

void request_encode(const request_t *request, uint8_t bytes[REQUEST_BYTES])
{
    memcpy(bytes, magic, sizeof magic);
    convert_words(bytes + sizeof magic, request, sizeof *request);
}

void reply_encode(const reply_t *reply, uint8_t bytes[REPLY_BYTES])
{
    memcpy(bytes, magic, sizeof magic);
    convert_words(bytes + sizeof magic, reply, sizeof *reply);
}

bool request_decode(const uint8_t bytes[REQUEST_BYTES], request_t *request)
{
    convert_words(request, bytes + sizeof magic, sizeof *request);
    return memcmp(bytes, magic, sizeof magic) == 0;
}

bool reply_decode(const uint8_t bytes[REPLY_BYTES], reply_t *reply)
{
    convert_words(reply, bytes + sizeof magic, sizeof *reply);
    return memcmp(bytes, magic, sizeof magic) == 0 && reply->status < STATUS_BROKEN &&
           reply->payload_length <= MAX_PAYLOAD_BYTES;
}

const char *status_string(status_t status)
{
    static const char *const strings[] = {
        [STATUS_OK] = "success",
        [STATUS_NOT_FOUND] = "no blob has that key",
        [STATUS_BAD_SIZE] = "a blob must be 1 byte to 64 MiB",
        [STATUS_BAD_LEASE] = "this connection holds no such lease",
        [STATUS_TOO_MANY_LEASES] = "this connection holds too many leases",
        [STATUS_FULL] = "the server has no room for that blob",
        [STATUS_NEWS] = "the server sent news too early",
        [STATUS_MALFORMED] = "the server did not understand the request",
        [STATUS_BUSY] = "the server cannot take another connection",
        [STATUS_STOPPING] = "the server is stopping",
        [STATUS_BROKEN] = "the connection is broken",
    };
    return status <= STATUS_BROKEN ? strings[status] : "unknown status";
}
