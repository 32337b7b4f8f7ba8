/*
 * Errors: each thread's latest failure.
 *
 * A failure stores only a template and its figures; rmh_last_error() makes the sentence. In a
 * template, {size}, {count}, {hex}, {errno} and {text} stand for the figures in turn. The template
 * and every {text} must be static strings.
 */
#ifndef ALLOC_ERROR_H
#define ALLOC_ERROR_H

#include <rmaheap.h>
#include <stdbool.h>

struct failure {
    const char *sentence;
    uint64_t figures[4];
    /* Optional: writes a fuller sentence, whose figures cost too much to find at the time. */
    bool (*explain)(const struct failure *failure, char *text, size_t room);
    size_t registration; /* the one whose failure it is, plus 1; or 0 */
};

/* fail(status, template, figures...) records a failure and evaluates to `status`. */
#define fail(status, ...) FAIL_WITH(status, __VA_ARGS__, 0, 0, 0, 0, 0)
#define FAIL_WITH(status, sentence, a, b, c, d, ...)                                               \
    (error_set((struct failure){                                                                   \
         sentence, {(uint64_t)(a), (uint64_t)(b), (uint64_t)(c), (uint64_t)(d)}, NULL, 0}),        \
     status)

struct failure *error_latest(void);

/* A function that may recover from a failure saves the earlier one, and sets it again. */
static inline struct failure error_get(void)
{
    return *error_latest();
}

static inline void error_set(struct failure failure)
{
    *error_latest() = failure;
}

enum {
    ERROR_TEXT_BYTES = 320
};

/* The latest failure with its text, on its way from one thread to another. */
struct error_parcel {
    struct failure failure;
    char text[ERROR_TEXT_BYTES];
};

void error_pack(struct error_parcel *parcel);
void error_unpack(const struct error_parcel *parcel);

/* What rmh_fail() was told, if that is the latest failure; and otherwise zero. */
struct cause {
    const char *text;
    int error_number;
};

struct cause error_cause(void);

static inline const char *cause_text(struct cause cause, rmh_status_t status)
{
    return cause.text ? cause.text : rmh_status_string(status);
}

/* Names one of a heap's registrations as the source of the latest failure. */
void error_blame(size_t registration);

/*
 * Records a failure and formats it now, for text that will not last. It overwrites the earlier
 * failure's text, so use it only when the public call is sure to fail.
 */
void error_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Records that `call` was given NULL for `argument`, and evaluates to RMH_ERR_INVALID. */
#define fail_null(call, argument)                                                                  \
    fail(RMH_ERR_INVALID, "{text}: the {text} argument is NULL", call, argument)

/* Records that vm_reserve() has refused, and evaluates to RMH_ERR_NO_MEMORY. */
#define fail_to_map(bytes, purpose)                                                                \
    fail(RMH_ERR_NO_MEMORY,                                                                        \
         "cannot map {size} of address space for {text}: raise the limit (ulimit -v)", bytes,      \
         purpose)

#endif
