/* Growth storms: all threads need new pools at once. */
#include "../shelf.h"

static void configure(round_t *round, uint64_t *random)
{
    round->min_size = 4 * KIB;
    round->max_size = 256 * KIB;
    round->config.max_pool_bytes = 512 * KIB << random_below(random, 4);
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shelf_fill(worker, shelf_of(worker), SHELF_SLOTS);
        shelf_empty(worker, shelf_of(worker));
        rmh_trim(worker->round->heap, 0);
    }
}

static const scenario_t SCENARIO = {
    .name = "growth",
    .summary = "Growth storms: all threads need new pools at once",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
