/* Registrations that fail and stall. */
#include "../shelf.h"

static void configure(round_t *round, uint64_t *random)
{
    round->flaky_provider = true;
    round->max_size = 512 * KIB;
    round->config.max_bytes = random_below(random, 2) ? 16 * MIB : 0;
    round->config.flags = random_below(random, 2) ? RMH_RECYCLE_POOLS : 0;
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shelf_churn(worker, shelf_of(worker), 128);
        shelf_empty(worker, shelf_of(worker));
        if (random_below(&worker->random, 4) == 0) {
            rmh_trim(worker->round->heap, 0);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "flaky",
    .summary = "Registrations that fail and stall",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
