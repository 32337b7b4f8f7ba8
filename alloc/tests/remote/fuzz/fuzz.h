/*
 * What the fuzz targets share. Each feeds one decoder, and checks what it accepts as well as that
 * it survives: the sanitizers see stray accesses, and expect() sees wrong answers.
 */
#ifndef RMH_FUZZ_H
#define RMH_FUZZ_H

#include "alloc/remote/wire/wire.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define expect(condition)                                                                          \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))

/* The input of the table's target is steps: one of these, a length in one byte, and the bytes. */
enum step {
    STEP_APPLY,   /* news */
    STEP_RESOLVE, /* a descriptor, an offset and a length */
    STEP_FREE,    /* a descriptor */
    STEP_KINDS
};

/* Whether a decoder accepted. A refusal must come with a sentence. */
static inline bool accepted(rmh_status_t status)
{
    expect(status == RMH_OK || strlen(rmh_last_error()) != 0);
    return status == RMH_OK;
}

/* A copy of exactly `size` bytes with the right tag and checksum, as a forger would send. */
static inline unsigned char *forge(const uint8_t *data, size_t size, unsigned kind)
{
    unsigned char *copy = malloc(size ? size : 1);
    expect(copy);
    memcpy(copy, data, size);
    if (size >= 8) {
        wire_seal(copy, size, kind == WIRE_NEWS && data[1] % 2 == 0 ? WIRE_NEWS_2 : kind);
    }
    return copy;
}

#endif
