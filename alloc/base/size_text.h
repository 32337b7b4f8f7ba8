/* Sizes as people write them. Every unit is a power of 1024, however it is spelled. */
#ifndef ALLOC_SIZE_TEXT_H
#define ALLOC_SIZE_TEXT_H

#include <stddef.h>

/* Reads "4096", "1G", "1 gb" or "1.5GiB". Returns NULL, or what is wrong with the text. */
const char *size_parse(const char *text, size_t *size);

struct size_text {
    char text[32];
};

/* "100 B", "64 MiB", "1.5 GiB". */
struct size_text size_format(size_t size);

#endif
