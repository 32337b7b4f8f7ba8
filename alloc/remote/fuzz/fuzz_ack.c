/* An acknowledgement that decodes encodes to the same bytes. */
#include "alloc/remote/fuzz/fuzz.h"
#include "alloc/remote/news.h"

static void try_ack(const unsigned char *bytes, size_t size)
{
    struct stamp stamp;
    if (accepted(ack_decode(bytes, size, &stamp))) {
        unsigned char again[RMH_ACK_BYTES];
        ack_encode(stamp, again);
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
