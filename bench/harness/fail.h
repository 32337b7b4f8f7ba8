/* Giving up: rmh-bench names the cause and exits, so no figure comes from a broken run. */
#ifndef BENCH_FAIL_H
#define BENCH_FAIL_H

#include <stddef.h>

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77
};

_Noreturn void fail(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* For a bad command line. */
_Noreturn void refuse(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* Zeroed memory for the harness, on cache lines of its own. Never NULL; free() takes it. */
void *zeroed(size_t size) __attribute__((returns_nonnull));

#endif
