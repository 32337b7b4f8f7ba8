/* An acknowledgement that decodes encodes to the same bytes. */
#include "alloc/remote/wire/news.h"
#include "alloc/tests/remote/fuzz/fuzz.h"

static void try_ack(const unsigned char *bytes, size_t size)
{
    struct message_id message_id;
    if (accepted(ack_decode(bytes, size, &message_id))) {
        unsigned char again[RMH_ACK_BYTES];
        ack_encode(message_id, again);
        expect(size == sizeof again && memcmp(again, bytes, size) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unsigned char *forged = forge(data, size, WIRE_ACK);
    try_ack(data, size);
    try_ack(forged, size);
    free(forged);
    return 0;
}
