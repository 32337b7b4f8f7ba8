/* `rmh-bench check`: every workload on every contender, briefly, for correctness alone. */
#include "commands.h"
#include "harness/options.h"
#include "harness/output.h"
#include "harness/spawn.h"

#include <stdlib.h>

/* Enough to wrap around the handoff ring, and no multiple of its batch. */
enum {
    OPERATIONS = 3001
};

static bool check_contender(const contender_t *contender)
{
    bool passed = true;
    for (size_t i = 0; i < workloads.count; i++) {
        plan_t plan = {
            .workload = workloads.entries[i].definition,
            .contender = contender,
            .threads = 2,
            .operations = OPERATIONS,
            .cold = true,
            .seed = DEFAULT_SEED,
        };
        sample_t sample = {0};
        if (plan_applies(&plan) && !spawn_measure(&plan, &sample)) {
            passed = false;
        } else if (sample.skipped[0] != '\0') {
            printf("%s: skipped: %s\n", contender->name, sample.skipped);
            return true;
        }
    }
    printf("%s: %s\n", contender->name, passed ? "ok" : "FAILED");
    return passed;
}

int command_check(int argc, char **argv)
{
    option_next(argc, argv, (const struct option[]){{0}});
    output_claim();
    printf("seed %d\n", DEFAULT_SEED);
    bool passed = true;
    for (size_t i = 0; i < contenders.count; i++) {
        passed &= check_contender(contenders.entries[i].definition);
    }
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
