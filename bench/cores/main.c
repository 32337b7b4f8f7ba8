/*
 * rmh-cores: runs a workload on modelled cores, and prints the cache lines that move between them
 * per operation. Only the contender's accesses count: the workload's own are not modelled.
 */
#include "harness/measure.h"
#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_OPERATIONS = 512,   /* of each core, in the warm-up and again in the count */
    SHARED_OPERATIONS = 8192, /* counted besides, so that few cores also give a fair sample */
    TURNOVERS = 4,            /* of the live blocks, in the warm-up */
    SKIPPED = 77
};

static plan_t plan;
static workload_t untouching;
static uint64_t warm_up, operations, transfers_before;

void worker_count_requested(const worker_t *worker, size_t bytes)
{
    (void)worker;
    (void)bytes;
}

/* Waits for every core. The last to arrive starts the count anew. */
static void meet(void)
{
    static unsigned arrivals;
    const unsigned all = (arrivals / plan.threads + 1) * plan.threads;
    if (++arrivals == all) {
        transfers_before = machine_transfers();
    }
    machine_await(&arrivals, all);
}

static void work(unsigned core)
{
    if (core == 0) {
        source_settings_t memory = plan_settings(&plan);
        memory.unbacked = true;
        memory.resident = false;
        plan.contender->open(&memory);
    }
    meet();
    worker_t worker = {.workload = &untouching,
                       .contender = plan.contender,
                       .local = plan.contender->attach ? plan.contender->attach(core) : NULL,
                       .index = core,
                       .threads = plan.threads,
                       .seed = DEFAULT_SEED * MAX_THREADS + core};
    worker.state = untouching.prepare(&worker);
    meet();
    untouching.run(&worker, warm_up);
    meet();
    untouching.run(&worker, operations);
}

int main(int argc, char **argv)
{
    char *rest = NULL;
    const long cores = argc == 4 || argc == 5 ? strtol(argv[3], &rest, 10) : 0;
    const double limit = cores != 0 && *rest == '\0' && argc == 5 ? strtod(argv[4], &rest) : 1e9;
    if (cores < 1 || cores > MOST_CORES || *rest != '\0') {
        fprintf(stderr,
                "usage: rmh-cores WORKLOAD CONTENDER CORES [MOST_TRANSFERS]\n"
                "Models 1 to 64 cores, and fails above that many transfers per operation.\n");
        return EXIT_USAGE;
    }
    plan = (plan_t){.workload = registry_find(&workloads, argv[1]),
                    .contender = registry_find(&contenders, argv[2]),
                    .threads = (unsigned)cores};
    if (!plan_applies(&plan)) {
        fail("%s sits out %s", argv[2], argv[1]);
    }
    if (!machine_is_supported()) {
        puts("the model needs a processor and a kernel with FSGSBASE (Linux 5.9)");
        return SKIPPED;
    }
    untouching = *plan.workload;
    untouching.is_server = true;
    const double share = (double)untouching.cap / mean_size(untouching.shape) / plan.threads;
    warm_up = LEAST_OPERATIONS + TURNOVERS * (untouching.shape.slots + (uint64_t)share);
    operations = LEAST_OPERATIONS + SHARED_OPERATIONS / cores;
    machine_run(plan.threads, work);

    const double each =
        (double)(machine_transfers() - transfers_before) / (double)(operations * cores);
    printf("transfers_per_operation %.4f\n", each);
    if (!(each <= limit)) {
        fail("%s on %s with %ld cores must take at most %g", argv[2], argv[1], cores, limit);
    }
    fflush(stdout);
    _Exit(EXIT_SUCCESS); /* The library's exit handlers would need a core to run on. */
}
