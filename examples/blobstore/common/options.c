#include "common/options.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_help(const char *purpose, const option_t *options)
{
    printf("Usage: %s [--OPTION VALUE]...\n%s\n\n", program_invocation_short_name, purpose);
    for (const option_t *option = options; option->name != NULL; option++) {
        printf("  %-18s %s", option->name, option->help);
        if (option->text != NULL) {
            printf(" (default %s)\n", *option->text);
        } else {
            printf(" (default %" PRIu64 ")\n", *option->number);
        }
    }
}

static const option_t *find(const option_t *options, const char *name)
{
    for (const option_t *option = options; option->name != NULL; option++) {
        if (strcmp(option->name, name) == 0) {
            return option;
        }
    }
    errx(EXIT_USAGE, "unknown option '%s'; try --help", name);
}

static uint64_t parse_number(const option_t *option, const char *text)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || errno != 0 || number < option->least ||
        number > option->most) {
        errx(EXIT_USAGE, "%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
             option->name, option->least, option->most, text);
    }
    return number;
}

void options_parse(int argc, char **argv, const char *purpose, const option_t *options)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0) {
            print_help(purpose, options);
            exit(EXIT_SUCCESS);
        }
    }
    for (int i = 1; i < argc; i += 2) {
        const option_t *option = find(options, argv[i]);
        if (i + 1 == argc) {
            errx(EXIT_USAGE, "%s needs a value", option->name);
        }
        if (option->text != NULL) {
            *option->text = argv[i + 1];
        } else {
            *option->number = parse_number(option, argv[i + 1]);
        }
    }
}
