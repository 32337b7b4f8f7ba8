#include "alloc/base/size_text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static const char PREFIXES[] = "KMGTPE";
static const char BLANKS[] = " \t\r\n";

/* Not <ctype.h>, whose answers depend on the locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool skip_letter(const char **text, char capital)
{
    bool found = (**text & ~0x20) == capital;
    *text += found;
    return found;
}

/* Moves past a unit such as "K" or "MiB", if there is one. Returns its power of two. */
static unsigned skip_unit(const char **text)
{
    unsigned shift = 0;
    for (unsigned i = 0; PREFIXES[i] && !shift; i++) {
        if (skip_letter(text, PREFIXES[i])) {
            shift = 10 * (i + 1);
            skip_letter(text, 'I');
        }
    }
    skip_letter(text, 'B');
    return shift;
}

const char *size_parse(const char *text, size_t *size)
{
    static const char TOO_LARGE[] = "it is too large";

    text += strspn(text, BLANKS);
    if (!is_digit(text[*text == '.'])) {
        return *text == '-' ? "it is negative" : "it does not start with a number";
    }
    __uint128_t whole = 0;
    for (; is_digit(*text); text++) {
        whole = whole * 10 + (unsigned)(*text - '0');
        if (whole > SIZE_MAX) {
            return TOO_LARGE;
        }
    }
    uint64_t numerator = 0;
    uint64_t denominator = 1;
    for (text += *text == '.'; is_digit(*text); text++) {
        if (denominator <= UINT64_MAX / 10) {
            numerator = numerator * 10 + (unsigned)(*text - '0');
            denominator *= 10;
        }
    }
    text += strspn(text, BLANKS);
    unsigned shift = skip_unit(&text);
    if (text[strspn(text, BLANKS)] != '\0') {
        return "what follows the number is not a unit";
    }
    __uint128_t total = (whole << shift) + ((__uint128_t)numerator << shift) / denominator;
    if (numerator != 0 && (shift == 0 || total == 0)) {
        return "it has a fraction of a byte";
    }
    if (total > SIZE_MAX) {
        return TOO_LARGE;
    }
    *size = (size_t)total;
    return NULL;
}

struct size_text size_format(size_t size)
{
    struct size_text out;
    unsigned power = 0;
    while (PREFIXES[power] && size >> (10 * (power + 1)) != 0) {
        power++;
    }
    if (power == 0) {
        snprintf(out.text, sizeof out.text, "%zu B", size);
        return out;
    }
    size_t unit = (size_t)1 << (10 * power);
    char fraction[8] = "";
    if (size % unit != 0) {
        unsigned hundredths = (unsigned)((__uint128_t)(size % unit) * 100 / unit) % 100;
        snprintf(fraction, sizeof fraction, ".%02u", hundredths);
    }
    snprintf(out.text, sizeof out.text, "%u%s %ciB", (unsigned)(size / unit), fraction,
             PREFIXES[power - 1]);
    return out;
}
