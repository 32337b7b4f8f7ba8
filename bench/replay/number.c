#include "number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789";

static bool may_group_thousands(const char *text)
{
    size_t before = strspn(text, DIGITS);
    return before >= 1 && before <= 3 && text[0] != '0' &&
           (text[before] == '.' || text[before] == ',') && strspn(text + before + 1, DIGITS) == 3 &&
           text[before + 4] == '\0';
}

/* Reads 9.95328E+05. Where zeros would have to be added, a spreadsheet may have rounded. */
static const char *whole_with_exponent(const char *text, uint64_t *value)
{
    const char *first = text + 1 + (text[1] == '.' || text[1] == ',');
    size_t fraction = strspn(first, DIGITS);
    const char *power = first + fraction;
    char *end;
    if ((*power != 'e' && *power != 'E') || fraction > 18 ||
        strtol(power + 1, &end, 10) != (long)fraction || *end != '\0') {
        return "may be rounded, or is not whole; write it with digits alone";
    }
    *value = (uint64_t)(text[0] - '0');
    for (const char *digit = first; digit < power; digit++) {
        *value = *value * 10 + (uint64_t)(*digit - '0');
    }
    return NULL;
}

const char *number_whole(const char *text, uint64_t *value)
{
    text += text[0] == '+';
    if (may_group_thousands(text)) {
        return "is ambiguous; write it with digits alone";
    }
    const char *rest = text + strspn(text, DIGITS);
    if (rest == text + 1 && strpbrk(rest, "eE") != NULL) {
        return whole_with_exponent(text, value);
    }
    bool zero_fraction = (*rest == '.' || *rest == ',') && rest[1 + strspn(rest + 1, "0")] == '\0';
    if (rest == text || (*rest != '\0' && !zero_fraction)) {
        return text[0] == '-' ? "is negative" : "is not a whole number in plain digits";
    }
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return errno == 0 ? NULL : "does not fit in 64 bits";
}

const char *number_real(const char *text, real_t *real)
{
    char plain[64];
    size_t length = strlen(text);
    if (length == 0 || length >= sizeof plain || strspn(text, "0123456789.,eE+-") != length) {
        return "is not a plain number";
    }
    memcpy(plain, text, length + 1);
    *real = (real_t){.doubtful = may_group_thousands(text + (text[0] == '+'))};
    char *mark = strpbrk(plain, ".,");
    if (mark != NULL) {
        real->mark = *mark;
        *mark = '.';
    }
    char *end;
    real->value = strtod(plain, &end);
    if (*end != '\0') {
        return "is not a plain number; leave out any thousands separators";
    }
    if (real->value < 0) {
        return "is negative";
    }
    return isfinite(real->value) && real->value <= 1e100 ? NULL : "is too large";
}
