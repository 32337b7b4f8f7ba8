/* Trim, flush and reserve racing with allocation. */
#include "../shelf.h"

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = KIB << random_below(random, 6);
    round->config.max_pool_bytes = 256 * KIB << random_below(random, 4);
    round->config.cache_bytes = 8 * KIB << random_below(random, 8);
}

static void disturb(worker_t *worker)
{
    rmh_heap_t *heap = worker->round->heap;
    uint64_t dice = random_below(&worker->random, 4);
    if (dice == 0) {
        /* A refusal is judged where it matters, in the allocs that follow. */
        (void)rmh_reserve(heap, random_size(worker), 4);
    }
    rmh_trim(heap, dice == 1 ? MIB : 0);
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        shelf_churn(worker, shelf_of(worker), 32);
        shelf_empty(worker, shelf_of(worker));
        if (worker->index % 8 == 0) {
            disturb(worker);
        } else if (random_below(&worker->random, 4) == 0) {
            rmh_cache_flush(worker->round->heap);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "trim",
    .summary = "Trim, flush and reserve racing with allocation",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
    .weight = 2,
};
REGISTER_SCENARIO(SCENARIO)
