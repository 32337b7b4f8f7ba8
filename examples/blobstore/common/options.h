/*
 * Command lines of `--name value` pairs, read against a table that also gives the help text.
 *
 * Parsing returns only if every option is known and within its range.
 */
#ifndef BLOB_OPTIONS_H
#define BLOB_OPTIONS_H

#include <stdint.h>

enum {
    EXIT_USAGE = 2
};

/* Either `number` or `text` points at the value, which starts as the default. */
typedef struct option {
    const char *name;
    const char *help;
    uint64_t *number;
    uint64_t least;
    uint64_t most;
    const char **text;
} option_t;

/* The table ends with a zeroed entry. Exits after --help or a bad option. */
void options_parse(int argc, char **argv, const char *purpose, const option_t *options);

#endif
