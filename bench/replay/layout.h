/* Where a file's table starts and what its columns mean, by its header or else by its shape. */
#ifndef BENCH_REPLAY_LAYOUT_H
#define BENCH_REPLAY_LAYOUT_H

#include "rows.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum role {
    ROLE_SIZE,
    ROLE_RATE,
    ROLE_LIVE,
    ROLE_LOWER,
    ROLE_UPPER,
    ROLE_ALIGNMENT,
    ROLE_TIME,
    ROLE_BLOCK,
    ROLE_CALL,
    ROLES
} role_t;

typedef struct layout {
    char separator;
    bool is_trace;
    bool has_calls; /* a trace whose rows are calls, not lifetimes */
    bool has_header;
    size_t line;           /* of the header, or of the first row if there is none */
    size_t width;          /* in cells */
    size_t columns[ROLES]; /* counted from 1; 0 if absent */
    const char *fault;     /* NULL, or what is wrong at `line` */
} layout_t;

layout_t layout_find(const char *text);

#endif
