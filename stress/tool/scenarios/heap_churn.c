/* Short-lived heaps, used in turn with one that lasts. */
#include "../shelf.h"
#include "../subject.h"

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = KIB << random_below(random, 6);
}

static void work(worker_t *worker)
{
    shelf_t shelf = {0};
    while (keep_going(worker)) {
        worker_t guest = {.round = worker->round,
                          .subject = subject_open(worker->round),
                          .random = random_next(&worker->random)};
        for (unsigned turn = 0; turn < 16; turn++) {
            shelf_churn(&guest, &shelf, 8);
            shelf_churn(worker, shelf_of(worker), 8);
        }
        subject_audit(guest.subject, guest.live_blocks, guest.live_bytes);
        shelf_empty(&guest, &shelf);
        subject_close(guest.subject, random_below(&worker->random, 2));
        worker->operations += guest.operations;
        worker->refusals += guest.refusals;
    }
}

static const scenario_t SCENARIO = {
    .name = "heap-churn",
    .summary = "Short-lived heaps, used in turn with one that lasts",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
