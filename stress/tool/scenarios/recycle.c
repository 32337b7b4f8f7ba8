/* Small pools fill the cap, and are then traded for one that holds a large block. */
#include "../shelf.h"

static void configure(round_t *round, uint64_t *random)
{
    round->config.max_bytes = 8 * MIB << random_below(random, 2);
    round->config.flags = RMH_RECYCLE_POOLS;
}

static void work(worker_t *worker)
{
    size_t cap = worker->round->config.max_bytes;
    while (keep_going(worker)) {
        shelf_churn(worker, shelf_of(worker), 16);
        shelf_empty(worker, shelf_of(worker));
        if (worker->index % 8 == 0) {
            /* Only an empty heap has room for it; --sizes would defeat that, so it is ignored. */
            held_t large;
            checked_alloc(worker, cap - cap / 8, 0, 0, &large);
            checked_free(worker, &large);
            rmh_trim(worker->round->heap, 0);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "recycle",
    .summary = "Empty pools are traded for a larger one at the cap",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
