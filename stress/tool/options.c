#include "options.h"

#include "registry.h"
#include "support/decimal.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char HELP[] =
    "Usage: rmh-stress [OPTION]...\n"
    "Stresses rmaheap and checks every block. With no options: every scenario briefly, on UCX.\n\n"
    "  --scenario NAME     one scenario, or all (the default)\n"
    "  --threads N[,N...]  thread counts to take in turn, each up to 1024 (default 1,4,16)\n"
    "  --duration SECONDS  for the whole run, which has at least one round of each (default 5)\n"
    "  --seed N            (default: from the clock)\n"
    "  --sizes MIN[-MAX]   block sizes up to 1G, such as 64-1M (default: each scenario's own)\n"
    "  --cap SIZE          limit of each heap, at least 1M (default: each scenario's own)\n"
    "  --provider NAME     ucx (the default), or mmap for memory that is not registered\n"
    "  --timeout SECONDS   a round that takes longer has hung (default 60)\n"
    "  --min-operations N  fail with fewer allocs and frees than this\n"
    "  --require-paths     fail unless every slow path has run\n"
    "  --json              print the result as JSON\n"
    "  --list              list the scenarios\n"
    "  --help              print this text\n\n"
    "Exit status: 0 if the run passed, 1 if it failed, 2 for a bad command line.\n";

static const struct option OPTIONS[] = {
    {"scenario", required_argument, NULL, 's'},
    {"threads", required_argument, NULL, 't'},
    {"duration", required_argument, NULL, 'd'},
    {"seed", required_argument, NULL, 'e'},
    {"sizes", required_argument, NULL, 'z'},
    {"cap", required_argument, NULL, 'c'},
    {"provider", required_argument, NULL, 'p'},
    {"timeout", required_argument, NULL, 'o'},
    {"require-paths", no_argument, NULL, 'r'},
    {"min-operations", required_argument, NULL, 'm'},
    {"json", no_argument, NULL, 'j'},
    {"list", no_argument, NULL, 'l'},
    {"help", no_argument, NULL, 'h'},
    {"as-peer", required_argument, NULL, 'P'},
    {NULL, 0, NULL, 0},
};

/* Each reader moves `text` past what it has read. */
static bool read_size(char **text, size_t *size)
{
    static const char UNITS[] = "KMGT";
    uint64_t number;
    if (!decimal_read(text, &number)) {
        return false;
    }
    const char *unit = **text ? strchr(UNITS, toupper((unsigned char)**text)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - UNITS + 1) : 0;
    *text += unit != NULL;
    *size = number << shift;
    return number != 0 && number <= SIZE_MAX >> shift;
}

static bool read_seconds(char **text, double *seconds)
{
    *seconds = strtod(*text, text);
    return *seconds > 0 && *seconds <= 1e9;
}

static bool read_mark(char **text, char mark)
{
    bool found = **text == mark;
    *text += found;
    return found;
}

static bool read_threads(char **text, options_t *options)
{
    options->thread_counts = 0;
    do {
        uint64_t count;
        if (!decimal_read(text, &count) || count == 0 || count > MAX_THREADS ||
            options->thread_counts == MAX_THREAD_COUNTS) {
            return false;
        }
        options->threads[options->thread_counts++] = (unsigned)count;
    } while (read_mark(text, ','));
    return true;
}

static bool read_sizes(char **text, options_t *options)
{
    if (!read_size(text, &options->min_size)) {
        return false;
    }
    options->max_size = options->min_size;
    return (!read_mark(text, '-') || read_size(text, &options->max_size)) &&
           options->min_size <= options->max_size && options->max_size <= 1024 * MIB;
}

/* Returns NULL, or what the value should have been. */
static const char *set_value(options_t *options, int key, char *text)
{
    switch (key) {
    case 's':
        options->scenario = registry_lookup(&scenario_registry, text);
        return options->scenario || strcmp(text, "all") == 0 ? NULL : "a name from --list";
    case 'P':
        options->peer = registry_lookup(&scenario_registry, text);
        return options->peer && options->peer->peer ? NULL : "a scenario that has a peer";
    case 'p':
        options->use_ucx = strcmp(text, "ucx") == 0;
        return options->use_ucx || strcmp(text, "mmap") == 0 ? NULL : "ucx or mmap";
    case 't':
        return read_threads(&text, options) && !*text ? NULL : "up to 32 counts from 1 to 1024";
    case 'd':
    case 'o':
        return read_seconds(&text, key == 'd' ? &options->duration : &options->timeout) && !*text
                   ? NULL
                   : "a positive number of seconds";
    case 'z':
        return read_sizes(&text, options) && !*text ? NULL : "a size or range within 1-1G";
    case 'c':
        return read_size(&text, &options->cap) && !*text && options->cap >= MIB
                   ? NULL
                   : "a size of at least 1M";
    default:
        return decimal_parse(text, key == 'e' ? &options->seed : &options->min_operations)
                   ? NULL
                   : "a whole number";
    }
}

static _Noreturn void refuse(void)
{
    fputs("Try rmh-stress --help.\n", stderr);
    exit(EXIT_USAGE);
}

static void apply(options_t *options, int key, const char *name)
{
    if (key == 'h') {
        fputs(HELP, stdout);
        exit(EXIT_SUCCESS);
    } else if (key == 'l') {
        for (size_t i = 0; scenario_at(i); i++) {
            printf("%-14s %s\n", scenario_at(i)->name, scenario_at(i)->summary);
        }
        exit(EXIT_SUCCESS);
    } else if (key == 'j') {
        options->json = true;
    } else if (key == 'r') {
        options->require_paths = true;
    } else if (key == '?') {
        refuse();
    } else {
        const char *wanted = set_value(options, key, optarg);
        if (wanted) {
            fprintf(stderr, "rmh-stress: --%s needs %s, not '%s'\n", name, wanted, optarg);
            refuse();
        }
    }
}

options_t options_parse(int argc, char **argv)
{
    options_t options = {.threads = {1, 4, 16},
                         .thread_counts = 3,
                         .duration = 5,
                         .timeout = 60,
                         .seed = (uint64_t)time(NULL) * 1000 + (uint64_t)getpid() % 1000,
                         .use_ucx = true};
    int index = 0;
    for (int key; (key = getopt_long(argc, argv, "", OPTIONS, &index)) != -1;) {
        apply(&options, key, OPTIONS[index].name);
    }
    if (optind < argc) {
        fprintf(stderr, "rmh-stress: unexpected argument '%s'\n", argv[optind]);
        refuse();
    }
    if (options.scenario && options.scenario->needs_ucx && !options.use_ucx) {
        fprintf(stderr, "rmh-stress: %s needs --provider ucx\n", options.scenario->name);
        refuse();
    }
    if (options.cap && options.min_size > options.cap) {
        fputs("rmh-stress: no block of --sizes fits under --cap\n", stderr);
        refuse();
    }
    return options;
}
