/* `rmh-bench`: every row, as a Google Benchmark named WORKLOAD/CONTENDER/threads:N. */
#include "commands.h"
#include "harness/output.h"
#include "harness/spawn.h"
#include "shim/shim.h"

#include <stdlib.h>

#define FORMAT_VERSION "1"

static const unsigned thread_counts[] = {1, 2};
enum {
    THREAD_COUNTS = sizeof thread_counts / sizeof thread_counts[0]
};

static bool failed;

static void run_row(shim_state_t *state, uint64_t iterations, const void *row)
{
    plan_t plan = *(const plan_t *)row;
    plan.operations = iterations;
    sample_t sample;
    if (!spawn_measure(&plan, &sample)) {
        failed = true;
        shim_set_error(state, "failed: see standard error");
    } else if (sample.skipped[0] != '\0') {
        char message[sizeof sample.skipped + 16];
        snprintf(message, sizeof message, "skipped: %s", sample.skipped);
        shim_set_error(state, message);
    } else {
        double each = sample_get(&sample, "ns_per_operation") * 1e-9;
        shim_set_seconds(state, each * (double)iterations);
        for (size_t i = 0; i < sample.count; i++) {
            shim_set_counter(state, sample.figures[i].name, sample.figures[i].value);
        }
    }
}

/* Fills one row per contender, and returns the row after them. */
static plan_t *register_rows(plan_t *row, const workload_t *workload, unsigned threads)
{
    for (size_t i = 0; i < contenders.count; i++, row++) {
        *row = (plan_t){
            .workload = workload,
            .contender = contenders.entries[i].definition,
            .threads = threads,
            .seed = DEFAULT_SEED,
        };
        if (!workload->is_check && plan_applies(row)) {
            char name[128];
            snprintf(name, sizeof name, "%s/%s/threads:%u", workload->name, row->contender->name,
                     threads);
            shim_register(name, run_row, row);
        }
    }
    return row;
}

int command_suite(int argc, char **argv)
{
    output_claim();
    shim_initialize(&argc, argv);
    if (argc > 1) {
        refuse("'%s' is neither a command nor a Google Benchmark flag", argv[1]);
    }
    shim_add_context("rmh_bench_format", FORMAT_VERSION);
    shim_add_context("rmh_bench_timing", "real time is the figure; CPU time is not measured");

    plan_t *rows = zeroed(workloads.count * THREAD_COUNTS * contenders.count * sizeof *rows);
    plan_t *next = rows;
    for (size_t w = 0; w < workloads.count; w++) {
        for (size_t t = 0; t < THREAD_COUNTS; t++) {
            next = register_rows(next, workloads.entries[w].definition, thread_counts[t]);
        }
    }
    size_t matched = shim_run();
    free(rows);
    return matched == 0 || failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
