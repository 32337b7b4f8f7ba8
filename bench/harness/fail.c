#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LINE_PAIR = 128
};

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments,
                                                      const char *ending)
{
    char cause[1024];
    vsnprintf(cause, sizeof cause, format, arguments);
    fflush(stdout);
    fprintf(stderr, "rmh-bench: %s%s\n", cause, ending);
}

/* Other threads may still be running, so exit handlers must not. */
void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments, "");
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments, "; see rmh-bench --help");
    va_end(arguments);
    _Exit(EXIT_USAGE);
}

void *zeroed(size_t size)
{
    size_t rounded = (size / LINE_PAIR + 1) * LINE_PAIR;
    void *memory = aligned_alloc(LINE_PAIR, rounded);
    if (memory == NULL) {
        fail("no memory for %zu bytes of the harness's own", size);
    }
    return memset(memory, 0, rounded);
}
