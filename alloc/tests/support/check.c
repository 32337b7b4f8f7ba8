#include "check.h"
#include "support/endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_status(rmh_status_t actual, rmh_status_t expected, const char *call, const char *file,
                  int line)
{
    if (actual != expected) {
        print_error("%s gave \"%s\", not \"%s\"; last error: %s\n", call, rmh_status_string(actual),
                    rmh_status_string(expected), rmh_last_error());
        _fail(file, line);
    }
}

void check_error_mentions(const char *text, const char *file, int line)
{
    if (strcasestr(rmh_last_error(), text) == NULL) {
        print_error("\"%s\" does not mention \"%s\"\n", rmh_last_error(), text);
        _fail(file, line);
    }
}

void requirement_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold; last error: %s\n", file, line, condition,
            rmh_last_error());
    abort();
}

void require_ucx(ucs_status_t status, const char *action)
{
    if (status != UCS_OK) {
        fprintf(stderr, "UCX could not %s: %s\n", action, ucs_status_string(status));
        abort();
    }
}
