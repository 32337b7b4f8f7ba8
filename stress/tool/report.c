#include "report.h"

#include "tally.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    JSON_FORMAT = 1
};

/* Only numbers and the tool's own names go into it, so it needs no quoting. */
static void print_command(FILE *out, const options_t *options)
{
    const scenario_t *scenario = tally->scenario ? tally->scenario : options->scenario;
    fprintf(out, "rmh-stress --scenario %s --threads ", scenario ? scenario->name : "all");
    if (tally->scenario) {
        fprintf(out, "%u --seed %" PRIu64, tally->threads, tally->seed);
    } else {
        for (size_t i = 0; i < options->thread_counts; i++) {
            fprintf(out, "%s%u", i ? "," : "", options->threads[i]);
        }
        fprintf(out, " --seed %" PRIu64 " --min-operations %" PRIu64 "%s", options->seed,
                options->min_operations, options->require_paths ? " --require-paths" : "");
    }
    fprintf(out, " --duration %g --timeout %g --provider %s", options->duration, options->timeout,
            options->use_ucx ? "ucx" : "mmap");
    if (options->min_size) {
        fprintf(out, " --sizes %zu-%zu", options->min_size, options->max_size);
    }
    if (options->cap) {
        fprintf(out, " --cap %zu", options->cap);
    }
}

static void print_row(const char *name, const totals_t *totals)
{
    printf("%-16s %8" PRIu64 " %14" PRIu64 " %12" PRIu64 "\n", name, totals->rounds,
           totals->operations, totals->refusals);
}

static void print_text(const options_t *options, double seconds)
{
    printf("%-16s %8s %14s %12s\n", "scenario", "rounds", "operations", "refusals");
    for (size_t i = 0; scenario_at(i); i++) {
        if (tally->scenarios[i].rounds) {
            print_row(scenario_at(i)->name, &tally->scenarios[i]);
        }
    }
    print_row("total", &tally->all);
    printf("\n%-16s %23s\n", "slow path", "runs");
    for (size_t i = 0; i < MAX_PATHS && tally->paths[i].name; i++) {
        printf("%-16s %23" PRIu64 "\n", tally->paths[i].name, tally->paths[i].count);
    }
    printf("\n%s after %.1f s on %s, with seed %" PRIu64 "\n", tally->faulted ? "FAILED" : "Passed",
           seconds, options->use_ucx ? "ucx" : "mmap", options->seed);
}

static void print_json_string(const char *text)
{
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\') {
            printf("\\u%04x", *at);
        } else {
            putchar(*at);
        }
    }
    putchar('"');
}

static void print_json_totals(const totals_t *totals)
{
    printf("\"rounds\": %" PRIu64 ", \"operations\": %" PRIu64 ", \"refusals\": %" PRIu64,
           totals->rounds, totals->operations, totals->refusals);
}

static void print_json(const options_t *options, double seconds)
{
    printf("{\n  \"format\": %d, \"passed\": %s, \"provider\": \"%s\", \"seed\": \"%" PRIu64
           "\", \"seconds\": %.3f,\n  ",
           JSON_FORMAT, tally->faulted ? "false" : "true", options->use_ucx ? "ucx" : "mmap",
           options->seed, seconds);
    print_json_totals(&tally->all);
    printf(",\n  \"scenarios\": {");
    for (size_t i = 0; scenario_at(i); i++) {
        printf("%s\n    \"%s\": {", i ? "," : "", scenario_at(i)->name);
        print_json_totals(&tally->scenarios[i]);
        printf("}");
    }
    printf("\n  },\n  \"paths\": {");
    for (size_t i = 0; i < MAX_PATHS && tally->paths[i].name; i++) {
        printf("%s\n    \"%s\": %" PRIu64, i ? "," : "", tally->paths[i].name,
               tally->paths[i].count);
    }
    printf("\n  }");
    if (tally->faulted) {
        printf(",\n  \"fault\": ");
        print_json_string(tally->fault);
        printf(",\n  \"repeat\": \"");
        print_command(stdout, options);
        printf("\"");
    }
    printf("\n}\n");
}

void report(const options_t *options, double seconds)
{
    (options->json ? print_json : print_text)(options, seconds);
    fflush(stdout);
    if (tally->faulted) {
        fprintf(stderr, "rmh-stress: %s\nTo repeat it: ", tally->fault);
        print_command(stderr, options);
        fputc('\n', stderr);
    }
}
