/* Whole numbers on a command line: digits alone, with no sign or space, that fit in 64 bits. */
#ifndef SUPPORT_DECIMAL_H
#define SUPPORT_DECIMAL_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Moves `text` past the digits. */
static inline bool decimal_read(char **text, uint64_t *number)
{
    if (**text < '0' || **text > '9') {
        return false;
    }
    errno = 0;
    *number = strtoull(*text, text, 10);
    return errno == 0;
}

/* Nothing may follow the digits. */
static inline bool decimal_parse(const char *text, uint64_t *number)
{
    char *rest = (char *)text;
    return decimal_read(&rest, number) && *rest == '\0';
}

#endif
