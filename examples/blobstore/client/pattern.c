#include "client/pattern.h"

#include <endian.h>
#include <string.h>

uint64_t pattern_next(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t word = (*state ^ *state >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

static uint64_t first_state(size_t size, uint64_t key, uint64_t tag)
{
    uint64_t state = pattern_next(&key) ^ size;
    return pattern_next(&state) ^ tag;
}

static void generate(uint8_t *bytes, size_t size, uint64_t *state)
{
    size_t offset = 0;
    uint64_t word;
    for (; size - offset >= sizeof word; offset += sizeof word) {
        word = htole64(pattern_next(state));
        memcpy(bytes + offset, &word, sizeof word);
    }
    if (offset < size) {
        word = htole64(pattern_next(state));
        memcpy(bytes + offset, &word, size - offset);
    }
}

void pattern_fill(void *bytes, size_t size, uint64_t key, uint64_t tag)
{
    uint64_t state = first_state(size, key, tag);
    generate(bytes, size, &state);
}

size_t pattern_check(const void *bytes, size_t size, uint64_t key, uint64_t tag)
{
    uint64_t state = first_state(size, key, tag);
    uint8_t expected[4096];
    for (size_t offset = 0; offset < size; offset += sizeof expected) {
        const uint8_t *found = (const uint8_t *)bytes + offset;
        size_t length = size - offset < sizeof expected ? size - offset : sizeof expected;
        generate(expected, length, &state);
        if (memcmp(found, expected, length) == 0) {
            continue;
        }
        for (size_t i = 0; i < length; i++) {
            if (found[i] != expected[i]) {
                return offset + i;
            }
        }
    }
    return size;
}
