#include "alloc/base/error.h"

#include "alloc/base/size_text.h"
#include "atomics/sync.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

/* Kept short: all of the library's TLS must fit in the reserve that dlopen() draws on. */
static _Thread_local char text[ERROR_TEXT_BYTES];
static _Thread_local struct failure latest;

/* As a failure's sentence, this says that `text` has the finished one. */
static const char PRINTED[] = "";

struct failure *error_latest(void)
{
    return &latest;
}

void error_pack(struct error_parcel *parcel)
{
    parcel->failure = latest;
    memcpy(parcel->text, text, sizeof text);
}

void error_unpack(const struct error_parcel *parcel)
{
    latest = parcel->failure;
    if (latest.sentence == PRINTED) {
        memcpy(text, parcel->text, sizeof text);
    }
}

static const char CAUSE[] = "{text}";
static const char CAUSE_AND_ERRNO[] = "{text} ({errno})";

rmh_status_t rmh_fail(rmh_status_t status, const char *cause, int error_number)
{
    if (cause == text) { /* from rmh_last_error() */
        latest = (struct failure){.sentence = PRINTED};
        return status;
    }
    return fail(status, error_number ? CAUSE_AND_ERRNO : CAUSE,
                cause ? cause : rmh_status_string(status), error_number);
}

struct cause error_cause(void)
{
    bool told = latest.sentence == CAUSE || latest.sentence == CAUSE_AND_ERRNO;
    return told ? (struct cause){(const char *)latest.figures[0], (int)latest.figures[1]}
                : (struct cause){0};
}

void error_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    latest = (struct failure){.sentence = PRINTED};
}

void error_blame(size_t registration)
{
    expects(registration < RMH_REGISTRATIONS_MAX);
    if (latest.sentence == PRINTED) {
        char said[sizeof text];
        memcpy(said, text, sizeof said);
        error_print("registration %zu: %.280s", registration, said);
    }
    latest.registration = registration + 1;
}

/* `kind` is the first letter of the placeholder. */
static void print_figure(char *out, size_t room, char kind, uint64_t figure)
{
    if (kind == 's') {
        snprintf(out, room, "%s", size_format(figure).text);
    } else if (kind == 'c') {
        snprintf(out, room, "%" PRIu64, figure);
    } else if (kind == 'h') {
        snprintf(out, room, "0x%" PRIx64, figure);
    } else if (kind == 'e') {
        snprintf(out, room, "%s", strerror((int)figure));
    } else {
        snprintf(out, room, "%s", (const char *)figure);
    }
}

const char *rmh_last_error(void)
{
    if (!latest.sentence) {
        return "no call has failed on this thread";
    }
    if (latest.sentence == PRINTED ||
        (latest.explain && latest.explain(&latest, text, sizeof text))) {
        return text;
    }
    const uint64_t *figure = latest.figures;
    size_t length =
        latest.registration
            ? (size_t)snprintf(text, sizeof text, "registration %zu: ", latest.registration - 1)
            : 0;
    for (const char *next = latest.sentence; *next && length + 1 < sizeof text; next++) {
        if (*next == '{') {
            expects(figure < latest.figures + 4 && strchr(next, '}'));
            print_figure(text + length, sizeof text - length, next[1], *figure++);
            length += strlen(text + length);
            next = strchr(next, '}');
        } else {
            text[length++] = *next;
        }
    }
    text[length] = '\0';
    return text;
}

struct status_words {
    const char *name;
    const char *meaning;
};

static struct status_words words_for(rmh_status_t status)
{
#define WORDS(status, meaning) [status] = { #status, meaning }
    static const struct status_words ALL[] = {
        WORDS(RMH_OK, "success"),
        WORDS(RMH_ERR_INVALID, "invalid argument or setting"),
        WORDS(RMH_ERR_FULL, "heap is full"),
        WORDS(RMH_ERR_TOO_BIG, "too big for this heap"),
        WORDS(RMH_ERR_NO_MEMORY, "out of memory"),
        WORDS(RMH_ERR_REGISTER, "registration failed"),
        WORDS(RMH_ERR_AGAIN, "try again"),
        WORDS(RMH_ERR_NOT_FOUND, "address is not in this heap"),
        WORDS(RMH_ERR_NOT_LIVE, "no live block at this address"),
        WORDS(RMH_ERR_BUSY, "still in use"),
        WORDS(RMH_ERR_STALE, "pool has been retired"),
        WORDS(RMH_ERR_UNSUPPORTED, "not supported"),
        WORDS(RMH_ERR_CORRUPT, "heap is corrupt"),
        WORDS(RMH_ERR_MUST_MOVE, "cannot grow in place"),
        WORDS(RMH_ERR_IO, "a write or a flush failed"),
    };
#undef WORDS
    return (unsigned)status < sizeof ALL / sizeof *ALL
               ? ALL[status]
               : (struct status_words){"unknown", "unknown status"};
}

const char *rmh_status_string(rmh_status_t status)
{
    return words_for(status).meaning;
}

const char *rmh_status_name(rmh_status_t status)
{
    return words_for(status).name;
}
