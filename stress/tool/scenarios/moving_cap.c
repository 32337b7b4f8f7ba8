/* Several threads move the cap, below the heap's first, while all allocate. */
#include "../shelf.h"
#include "../subject.h"

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = 16 * KIB << random_below(random, 4);
    round->config.max_bytes = 8 * MIB;
    round->config.initial_bytes = random_below(random, 2) ? MIB : 0;
    round->config.max_pool_bytes = 512 * KIB << random_below(random, 2);
}

/* The cap stays above half of the first, so that no block becomes too big for the tool's books. */
static void move_cap(worker_t *worker)
{
    const rmh_config_t *config = &worker->subject->config;
    size_t range = (config->max_bytes - config->headroom_bytes) / 2;
    size_t cap = config->max_bytes - random_below(&worker->random, range);
    rmh_status_t status = rmh_set_max_bytes(worker->round->heap, cap);
    bool may_be_invalid = config->max_pool_bytes > range || config->flags & RMH_FIXED;
    if (status != RMH_ERR_BUSY && status != RMH_ERR_AGAIN &&
        !(status == RMH_ERR_INVALID && may_be_invalid)) {
        expect_status("rmh_set_max_bytes", status, RMH_OK);
    }
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shelf_churn(worker, shelf_of(worker), 32);
        if (random_below(&worker->random, 8) == 0) {
            shelf_fill(worker, shelf_of(worker), SHELF_SLOTS);
        }
        if (worker->index % 3 == 0) {
            move_cap(worker);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "moving-cap",
    .summary = "The cap falls and rises under allocation",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
