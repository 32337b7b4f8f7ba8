/*
 * `rmh-bench`: every row, as a Google Benchmark named WORKLOAD/CONTENDER/threads:N.
 *
 * Each repetition costs one process, which sizes its own work. Google Benchmark's search for an
 * iteration count is answered from that one sample, so the real count is the figure `operations`.
 */
#include "commands.h"
#include "harness/options.h"
#include "harness/output.h"
#include "harness/spawn.h"
#include "harness/sweep.h"
#include "shim/shim.h"

#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION "1"

typedef struct row {
    plan_t plan;
    sample_t sample;     /* the latest */
    bool measured;       /* whether its process succeeded */
    uint64_t iterations; /* that were last asked for; only the search makes them grow */
} row_t;

static bool failed;

static void report(shim_state_t *state, uint64_t iterations, const row_t *row)
{
    const sample_t *sample = &row->sample;
    /* A row that got through no operation is shown as taking its whole limit for one. */
    double each = sample_has(sample, "ns_per_operation")
                      ? sample_get(sample, "ns_per_operation") * 1e-9
                      : row->plan.time_limit;
    shim_set_seconds(state, each * (double)iterations);
    for (size_t i = 0; i < sample->count; i++) {
        shim_set_counter(state, sample->figures[i].name, sample->figures[i].value);
    }
}

static bool has_timed_out(const row_t *row)
{
    return sample_has(&row->sample, "timed_out") && sample_get(&row->sample, "timed_out") != 0;
}

/* One timeout marks the whole row, so its later repetitions only restate that sample. */
static void run_row(shim_state_t *state, uint64_t iterations, void *argument)
{
    row_t *row = argument;
    if ((row->iterations == 0 || iterations <= row->iterations) && !has_timed_out(row)) {
        row->measured = spawn_measure(&row->plan, &row->sample);
        row->plan.seed++;
    }
    row->iterations = iterations;
    if (!row->measured) {
        failed = true;
        shim_set_error(state, "failed: see standard error");
    } else if (row->sample.skipped[0] != '\0') {
        char message[sizeof row->sample.skipped + 16];
        snprintf(message, sizeof message, "skipped: %s", row->sample.skipped);
        shim_set_error(state, message);
    } else {
        report(state, iterations, row);
    }
}

/* Fills one row per contender, and returns the row after them. */
static row_t *register_rows(row_t *row, plan_t plan)
{
    for (size_t i = 0; i < contenders.count; i++, row++) {
        plan.contender = contenders.entries[i].definition;
        row->plan = plan;
        if (!plan.workload->is_check && plan_applies(&plan)) {
            char name[128];
            snprintf(name, sizeof name, "%s/%s/threads:%u", plan.workload->name,
                     plan.contender->name, plan.threads);
            shim_register(name, run_row, row);
        }
    }
    return row;
}

/* Takes every NAME=TEXT out of the command line, and returns the last text, or else `text`. */
static const char *take_flag(int *argc, char **argv, const char *name, const char *text)
{
    size_t length = strlen(name);
    int kept = 1;
    for (int i = 1; i < *argc; i++) {
        if (strncmp(argv[i], name, length) == 0 && argv[i][length] == '=') {
            text = &argv[i][length + 1];
        } else {
            argv[kept++] = argv[i];
        }
    }
    *argc = kept;
    return text;
}

static double take_seconds(int *argc, char **argv, const char *name, const char *usual)
{
    const char *text = take_flag(argc, argv, name, usual);
    /* Newer versions of Google Benchmark write seconds with a final "s". */
    char number[64];
    size_t digits = strlen(text) - (text[0] != '\0' && text[strlen(text) - 1] == 's');
    snprintf(number, sizeof number, "%.*s", (int)digits, text);
    return option_seconds(name, digits < sizeof number ? number : text);
}

static plan_t read_flags(int argc, char **argv)
{
    plan_t plan = {.seed = DEFAULT_SEED, .grace = GRACE_SECONDS};
    plan.seconds = take_seconds(&argc, argv, "--benchmark_min_time", SUITE_SECONDS);
    plan.time_limit = plan.seconds + take_seconds(&argc, argv, "--time-limit", TIME_LIMIT);
    const char *cache = take_flag(&argc, argv, "--cache-bytes", NULL);
    if (cache != NULL) {
        plan.memory.cache_bytes = option_size("--cache-bytes", cache, MOST_CACHE_GIB);
    }
    shim_initialize(&argc, argv);
    if (argc > 1) {
        refuse("'%s' is neither a command nor a Google Benchmark flag", argv[1]);
    }
    return plan;
}

int command_suite(int argc, char **argv)
{
    output_claim();
    plan_t plan = read_flags(argc, argv);
    shim_add_context("rmh_bench_format", FORMAT_VERSION);
    shim_add_context("rmh_bench_timing",
                     "real time is the figure; CPU time is not measured; iterations are nominal");

    row_t *rows = zeroed(workloads.count * MAX_THREAD_COUNTS * contenders.count * sizeof *rows);
    row_t *next = rows;
    for (size_t w = 0; w < workloads.count; w++) {
        plan.workload = workloads.entries[w].definition;
        unsigned threads[MAX_THREAD_COUNTS];
        size_t thread_counts = sweep_threads(plan.workload, usable_cores(), threads);
        for (size_t t = 0; t < thread_counts; t++) {
            plan.threads = threads[t];
            next = register_rows(next, plan);
        }
    }
    size_t matched = shim_run();
    free(rows);
    return matched == 0 || failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
