/* Producers and consumers: blocks are freed by other threads. */
#include "../shelf.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    CRATES_PER_THREAD = 4
};
enum crate_state {
    EMPTY,
    TAKEN,
    FULL
};

typedef struct crate {
    _Atomic enum crate_state state;
    shelf_t shelf;
} crate_t;

static size_t crate_count(const round_t *round)
{
    return (size_t)round->threads * CRATES_PER_THREAD;
}

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = 128 << random_below(random, 7);
    round->config.cache_bytes = random_below(random, 2) ? 0 : 32 * KIB;
}

static void setup(worker_t *worker)
{
    worker->round->state = must_calloc(crate_count(worker->round), sizeof(crate_t));
}

/* Fills an empty crate or empties a full one, if there is one. */
static bool handle_crate(worker_t *worker, enum crate_state wanted)
{
    size_t count = crate_count(worker->round);
    size_t first = random_below(&worker->random, count);
    for (size_t i = 0; i < count; i++) {
        crate_t *crate = (crate_t *)worker->round->state + (first + i) % count;
        enum crate_state state = wanted;
        if (crate->state == wanted &&
            atomic_compare_exchange_strong(&crate->state, &state, TAKEN)) {
            if (wanted == EMPTY) {
                shelf_fill(worker, &crate->shelf, SHELF_SLOTS);
            } else {
                shelf_empty(worker, &crate->shelf);
            }
            crate->state = wanted == EMPTY ? FULL : EMPTY;
            return true;
        }
    }
    return false;
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        if (worker->round->threads == 1) {
            handle_crate(worker, EMPTY);
            handle_crate(worker, FULL);
        } else if (!handle_crate(worker, worker->index % 2 ? FULL : EMPTY)) {
            sched_yield();
        }
    }
}

static void teardown(worker_t *worker)
{
    while (handle_crate(worker, FULL)) {
    }
    free(worker->round->state);
}

static const scenario_t SCENARIO = {
    .name = "handoff",
    .summary = "Producers and consumers: blocks are freed by other threads",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
    .weight = 3,
};
REGISTER_SCENARIO(SCENARIO)
