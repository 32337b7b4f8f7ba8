/* A descriptor that decodes names a range that does not wrap, and encodes to the same bytes. */
#include "alloc/remote/wire/wire.h"
#include "alloc/tests/remote/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rmh_descriptor_t descriptor = {0};
    memcpy(descriptor.bytes, data, size < sizeof descriptor ? size : sizeof descriptor);
    struct descriptor fields;
    if (accepted(descriptor_decode(&descriptor, &fields))) {
        expect(fields.offset + fields.length >= fields.offset);
        rmh_descriptor_t again;
        descriptor_encode(&fields, &again);
        expect(memcmp(again.bytes, descriptor.bytes, sizeof again.bytes) == 0);
    }
    return 0;
}
