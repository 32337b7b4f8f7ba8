/* Slabs of two classes keep replacing each other on the same pages. */
#include "../scenario.h"

static void configure(round_t *round, uint64_t *random)
{
    (void)random;
    round->min_size = KIB;
    round->max_size = 2 * KIB;
    round->config.flags = RMH_NO_CACHE;
}

/* With one block to a thread, a slab seldom outlives the block that it was made for. */
static void work(worker_t *worker)
{
    const round_t *round = worker->round;
    while (keep_going(worker)) {
        held_t held;
        size_t size = random_below(&worker->random, 2) ? round->min_size : round->max_size;
        checked_alloc(worker, size, 0, 0, &held);
        checked_free(worker, &held);
    }
}

static const scenario_t SCENARIO = {
    .name = "turnover",
    .summary = "Slabs of two classes keep replacing each other on the same pages",
    .configure = configure,
    .work = work,
    .max_threads = 4,
};
REGISTER_SCENARIO(SCENARIO)
