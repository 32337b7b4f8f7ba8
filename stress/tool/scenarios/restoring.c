/* Freed blocks are asked for again by their address, while others allocate and trim. */
#include "../shelf.h"
#include "../subject.h"

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = 16 * KIB << random_below(random, 7);
}

static void free_and_restore(worker_t *worker, held_t *held)
{
    char *address = held->block.address;
    size_t size = held->block.size;
    checked_free(worker, held);
    address -= (uintptr_t)address % (4 * KIB);
    rmh_status_t status = rmh_alloc_at(worker->subject->heap, address, size, &held->block);
    if (status == RMH_OK && held->block.address == address) {
        book_in(worker, status, size, 4 * KIB, 0, held);
    } else if (status != RMH_ERR_BUSY && status != RMH_ERR_NOT_FOUND && status != RMH_ERR_AGAIN) {
        fault("restoring %zu bytes at %p gives: %s", size, (void *)address,
              rmh_status_string(status));
    }
}

static void work(worker_t *worker)
{
    shelf_t *shelf = shelf_of(worker);
    while (keep_going(worker)) {
        shelf_churn(worker, shelf, 16);
        held_t *held = &shelf->slots[random_below(&worker->random, SHELF_SLOTS)];
        if (held->block.address) {
            free_and_restore(worker, held);
        }
        if (random_below(&worker->random, 256) == 0) {
            shelf_empty(worker, shelf);
            rmh_trim(worker->round->heap, 0);
        }
    }
}

static const scenario_t SCENARIO = {
    .name = "restoring",
    .summary = "Freed blocks are asked for again by their address",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
