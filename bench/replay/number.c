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

bool number_begins(const char *text)
{
    text += text[0] == '+' || text[0] == '-';
    text += text[0] == '.' || text[0] == ',';
    return strspn(text, DIGITS) != 0 && strncmp(text, "1/", 2) != 0;
}

const char *number_whole(const char *text, uint64_t *value)
{
    real_t real;
    const char *cause = number_real(text, &real);
    if (cause != NULL) {
        return cause;
    }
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
        return "is not a whole number in plain digits";
    }
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return errno == 0 ? NULL : "does not fit in 64 bits";
}

/* For text that does not read as a number. */
static const char *why_not(const char *text)
{
    const char *rest = text + strspn(text, DIGITS);
    if (rest == text) {
        return "is not a number";
    }
    /* With the bytes of the no-break spaces, in UTF-8. */
    static const char separators[] = ".,' _\xC2\xA0\xE2\x80\xAF";
    size_t gap = strspn(rest, separators);
    if (gap != 0 && strspn(rest + gap, DIGITS) == 3) {
        return "is not a plain number; leave out any thousands separators";
    }
    return "is not a plain number; write it with no unit or other text";
}

const char *number_real(const char *text, real_t *real)
{
    char plain[64];
    size_t length = strlen(text);
    if (length >= sizeof plain) {
        return "is too long for a number";
    }
    if (length == 0 || strspn(text, "0123456789.,eE+-") != length) {
        return why_not(text);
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
        return why_not(text);
    }
    if (real->value < 0) {
        return "is negative";
    }
    return isfinite(real->value) && real->value <= 1e100 ? NULL : "is too large";
}
