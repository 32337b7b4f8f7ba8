/*
 * The bytes that a blob should hold.
 *
 * They follow from its key, tag and size, so any client can check what any other wrote.
 */
#ifndef BLOB_PATTERN_H
#define BLOB_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* The next number of the SplitMix64 sequence. */
uint64_t pattern_next(uint64_t *state);

void pattern_fill(void *bytes, size_t size, uint64_t key, uint64_t tag);

/* The offset of the first wrong byte, or `size` if all are right. */
size_t pattern_check(const void *bytes, size_t size, uint64_t key, uint64_t tag);

#endif
