/* Ranges are adopted while others allocate and trim. */
#include "../shelf.h"
#include "../subject.h"

enum {
    MAX_RANGES = 16
};

static void configure(round_t *round, uint64_t *random)
{
    round->takes_events = true;
    round->max_size = KIB << random_below(random, 7);
    round->config.max_bytes = random_below(random, 2) ? 8 * MIB : 0;
    round->config.flags = random_below(random, 3) == 0 ? RMH_ADOPTED_ONLY : 0;
}

static void adopt_range(worker_t *worker)
{
    const rmh_config_t *config = &worker->subject->config;
    /* The watcher would count a range that the tool registers against the heap's cap. */
    bool registered = !config->max_bytes && random_below(&worker->random, 2);
    size_t length = 64 * KIB * (1 + random_below(&worker->random, 16));
    adopted_add(worker->subject, length, registered ? RMH_REGISTERED : 0);
}

static void work(worker_t *worker)
{
    for (unsigned turn = 0; keep_going(worker); turn++) {
        if (worker->index == 0 && turn % 4 == 0 && turn / 4 < MAX_RANGES) {
            adopt_range(worker);
        }
        shelf_churn(worker, shelf_of(worker), 64);
        if (random_below(&worker->random, 8) == 0) {
            shelf_empty(worker, shelf_of(worker));
            rmh_trim(worker->round->heap, 0);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "adoption",
    .summary = "Ranges are adopted while others allocate and trim",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
