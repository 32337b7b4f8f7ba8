/* `rmh-bench run`: one sample, in this process. The other commands measure by spawning it. */
#include "commands.h"
#include "harness/measure.h"
#include "harness/options.h"
#include "harness/output.h"
#include "harness/preload.h"

#include <stdlib.h>

static const struct option options[] = {
    {"workload", required_argument, NULL, 'w'},
    {"contender", required_argument, NULL, 'c'},
    {"threads", required_argument, NULL, 'n'},
    {"operations", required_argument, NULL, 'o'},
    {"time", required_argument, NULL, 't'},
    {"time-limit", required_argument, NULL, 'l'},
    {"cold", no_argument, NULL, 'C'},
    {"seed", required_argument, NULL, 's'},
    {"max-bytes", required_argument, NULL, 'm'},
    {"delay-us", required_argument, NULL, 'd'},
    {"prefault", no_argument, NULL, 'p'},
    {"cache-bytes", required_argument, NULL, 'b'},
    {0},
};

static void apply(plan_t *plan, int option, const char *text)
{
    switch (option) {
    case 'w':
        plan->workload = registry_find(&workloads, text);
        break;
    case 'c':
        plan->contender = registry_find(&contenders, text);
        break;
    case 'n':
        plan->threads = (unsigned)option_number("--threads", text, 1, MAX_THREADS);
        break;
    case 'o':
        plan->operations = option_number("--operations", text, 1, INT64_MAX);
        break;
    case 't':
        plan->seconds = option_seconds("--time", text);
        break;
    case 'l':
        plan->time_limit = option_seconds("--time-limit", text);
        break;
    case 'C':
        plan->cold = true;
        break;
    case 's':
        plan->seed = option_number("--seed", text, 0, UINT64_MAX);
        break;
    case 'm':
        plan->memory.max_bytes = option_number("--max-bytes", text, 1, SIZE_MAX);
        break;
    case 'd':
        plan->memory.delay_us = option_number("--delay-us", text, 0, 10000000);
        break;
    case 'b':
        plan->memory.cache_bytes = option_size("--cache-bytes", text, MOST_CACHE_GIB);
        break;
    default:
        plan->memory.prefault = true;
    }
}

static plan_t read_plan(int argc, char **argv)
{
    plan_t plan = {
        .contender = registry_find(&contenders, "rmaheap"), .seconds = 0.5, .seed = DEFAULT_SEED};
    for (int option; (option = option_next(argc, argv, options)) != -1;) {
        apply(&plan, option, optarg);
    }
    if (plan.workload == NULL) {
        refuse("run needs --workload");
    }
    if (plan.threads == 0) {
        plan.threads = plan.workload->paired ? 2 : 1;
    }
    return plan;
}

/* A check may be put to the idle contender, which shows that the check can fail. */
static void validate(const plan_t *plan)
{
    const workload_t *workload = plan->workload;
    bool uses_source = plan->memory.max_bytes || plan->memory.delay_us || plan->memory.prefault;
    if (workload->paired && plan->threads % 2 != 0) {
        refuse("%s needs an even number of threads, not %u", workload->name, plan->threads);
    }
    if (workload->is_server && !plan->contender->runs_servers) {
        refuse("%s does not run the server workloads", plan->contender->name);
    }
    if (workload->is_server && plan->memory.prefault) {
        refuse("%s has no memory to --prefault", workload->name);
    }
    if ((uses_source || workload->needs == CONTENDER_REGISTERED) &&
        plan->contender->kind != CONTENDER_REGISTERED) {
        refuse("this run needs registered memory, and %s has none", plan->contender->name);
    }
    if (plan->memory.cache_bytes != 0 && !plan->contender->sizes_cache) {
        refuse("%s has no setting for --cache-bytes", plan->contender->name);
    }
    if (plan->operations == 0 && !workload->once && (plan->cold || workload->warm_up == 0)) {
        refuse("with no warm-up to judge its speed by, %s needs --operations", workload->name);
    }
}

/* May start this program again, in the environment that the contender needs. */
static const char *enter(const plan_t *plan, char **argv)
{
    contender_t tuned = *plan->contender;
    if (plan->memory.cache_bytes != 0 && tuned.value_for_cache != NULL) {
        const source_settings_t memory = plan_settings(plan);
        tuned.value = tuned.value_for_cache(&memory);
    }
    return preload_enter(&tuned, argv);
}

int command_run(int argc, char **argv)
{
    plan_t plan = read_plan(argc, argv);
    validate(&plan);
    sample_t sample = {0};
    const char *obstacle = enter(&plan, argv);
    if (obstacle == NULL) {
        measure(&plan, &sample);
    } else {
        snprintf(sample.skipped, sizeof sample.skipped, "%s", obstacle);
    }
    output_claim();
    sample_write(&sample, stdout);
    return sample.skipped[0] == '\0' ? EXIT_SUCCESS : EXIT_SKIPPED;
}
