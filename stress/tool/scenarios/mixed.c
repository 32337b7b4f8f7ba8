/* Mixed sizes and alignments, with caches of every size. */
#include "../shelf.h"

static void configure(round_t *round, uint64_t *random)
{
    static const size_t MAX_SIZES[] = {256, KIB, KIB, 4 * KIB, 4 * KIB, 64 * KIB, 8 * MIB};
    round->min_size = 1;
    round->max_size = MAX_SIZES[random_below(random, sizeof MAX_SIZES / sizeof *MAX_SIZES)];
    round->config.cache_bytes = random_below(random, 4) ? 0 : 4 * KIB << random_below(random, 8);
    round->config.flags = random_below(random, 8) ? 0 : RMH_NO_CACHE;
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shelf_churn(worker, shelf_of(worker), 256);
    }
}

static const scenario_t SCENARIO = {
    .name = "mixed",
    .summary = "Mixed sizes and alignments, with caches of every size",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
    .weight = 6,
};
REGISTER_SCENARIO(SCENARIO)
