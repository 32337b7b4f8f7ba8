/* `rmh-bench check`: every workload on every contender, briefly, for correctness alone. */
#include "commands.h"
#include "harness/options.h"
#include "harness/output.h"
#include "harness/process.h"
#include "harness/spawn.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Enough to wrap around the handoff ring, and no multiple of its batch. */
enum {
    OPERATIONS = 1201
};

/* Workloads that pick their own amount of work are cut short. Only a hang outlasts the grace. */
static const double LIMIT_SECONDS = 0.02;
static const double HANG_SECONDS = 60;

static bool check_row(const plan_t *plan, sample_t *sample)
{
    if (!spawn_measure(plan, sample)) {
        return false;
    }
    if (sample->skipped[0] == '\0' && !sample_has(sample, "operations")) {
        fprintf(stderr, "rmh-bench: %s hangs in %s\n", plan->contender->name, plan->workload->name);
        return false;
    }
    return true;
}

static bool check_contender(const contender_t *contender)
{
    bool passed = true;
    for (size_t i = 0; i < workloads.count; i++) {
        plan_t plan = {
            .workload = workloads.entries[i].definition,
            .contender = contender,
            .threads = 2,
            .operations = OPERATIONS,
            .time_limit = LIMIT_SECONDS,
            .grace = HANG_SECONDS,
            .cold = true,
            .seed = DEFAULT_SEED,
        };
        sample_t sample = {0};
        if (plan_applies(&plan) && !check_row(&plan, &sample)) {
            passed = false;
        } else if (sample.skipped[0] != '\0') {
            printf("%s: skipped: %s\n", contender->name, sample.skipped);
            return true;
        }
    }
    printf("%s: %s\n", contender->name, passed ? "ok" : "FAILED");
    return passed;
}

static atomic_size_t next_contender;
static atomic_bool any_failed;

static void *check_contenders(void *unused)
{
    for (size_t i; (i = atomic_fetch_add(&next_contender, 1)) < contenders.count;) {
        if (!check_contender(contenders.entries[i].definition)) {
            atomic_store(&any_failed, true);
        }
    }
    return unused;
}

int command_check(int argc, char **argv)
{
    option_next(argc, argv, (const struct option[]){{0}});
    output_claim();
    printf("seed %d\n", DEFAULT_SEED);
    own_path(); /* looks it up while there is one thread */

    /* Nothing is timed, so two contenders go at once. */
    pthread_t second;
    bool started = pthread_create(&second, NULL, check_contenders, NULL) == 0;
    check_contenders(NULL);
    if (started) {
        pthread_join(second, NULL);
    }
    return atomic_load(&any_failed) ? EXIT_FAILURE : EXIT_SUCCESS;
}
