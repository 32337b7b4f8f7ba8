#include "shelf.h"

#include <stdlib.h>

/* Large blocks get fewer slots, which bounds the memory that a round needs. */
static size_t slots_in_use(const round_t *round)
{
    size_t slots = 256 * MIB / round->threads / round->max_size;
    return slots < 1 ? 1 : slots > SHELF_SLOTS ? SHELF_SLOTS : slots;
}

void shelf_churn(worker_t *worker, shelf_t *shelf, unsigned count)
{
    size_t slots = slots_in_use(worker->round);
    for (unsigned i = 0; i < count; i++) {
        held_t *held = &shelf->slots[random_below(&worker->random, slots)];
        uint64_t dice = random_below(&worker->random, 512);
        size_t alignment = dice < 17 ? (size_t)1 << dice : 0;
        checked_free(worker, held);
        if (checked_alloc(worker, random_size(worker), alignment, dice > 500 ? RMH_NO_WAIT : 0,
                          held) != RMH_OK) {
            return;
        }
    }
}

void shelf_fill(worker_t *worker, shelf_t *shelf, unsigned count)
{
    size_t size = random_size(worker);
    size_t slots = slots_in_use(worker->round);
    for (size_t i = 0; i < count && i < slots; i++) {
        checked_free(worker, &shelf->slots[i]);
        if (checked_alloc(worker, size, 0, 0, &shelf->slots[i]) != RMH_OK) {
            return;
        }
    }
}

void shelf_empty(worker_t *worker, shelf_t *shelf)
{
    for (size_t i = 0; i < SHELF_SLOTS; i++) {
        checked_free(worker, &shelf->slots[i]);
    }
}

void shelves_setup(worker_t *worker)
{
    worker->round->state = must_calloc(worker->round->threads, sizeof(shelf_t));
}

void shelves_teardown(worker_t *worker)
{
    shelf_t *shelves = worker->round->state;
    for (unsigned i = 0; i < worker->round->threads; i++) {
        shelf_empty(worker, &shelves[i]);
    }
    free(shelves);
}

shelf_t *shelf_of(const worker_t *worker)
{
    return (shelf_t *)worker->round->state + worker->index;
}
