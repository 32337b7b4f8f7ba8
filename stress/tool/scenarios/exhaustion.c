/* Exhaustion at the cap, with and without recycled pools. */
#include "../shelf.h"

static void configure(round_t *round, uint64_t *random)
{
    round->config.max_bytes = MIB << random_below(random, 4);
    round->config.cache_bytes = round->config.max_bytes >> random_below(random, 6);
    round->config.flags = random_below(random, 2) ? RMH_RECYCLE_POOLS : 0;
    round->max_size = round->config.max_bytes >> random_below(random, 9);
}

static void work(worker_t *worker)
{
    shelf_t *shelf = shelf_of(worker);
    while (keep_going(worker)) {
        if (random_below(&worker->random, 2)) {
            shelf_fill(worker, shelf, SHELF_SLOTS);
        }
        shelf_churn(worker, shelf, 64);
        if (random_below(&worker->random, 2)) {
            shelf_empty(worker, shelf);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "exhaustion",
    .summary = "Exhaustion at the cap, with and without recycled pools",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
    .weight = 2,
};
REGISTER_SCENARIO(SCENARIO)
