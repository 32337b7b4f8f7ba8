/* Two frees of one block at once, in checked mode. */
#include "../scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAX_TARGETS = 2048
};

/* Nobody allocates during a race, so a second free cannot meet a new block. */
typedef struct race {
    pthread_barrier_t gate;
    bool is_on;
    size_t count;
    _Atomic size_t permits; /* two in a row name the same target */
    held_t targets[MAX_TARGETS];
    atomic_uint wins[MAX_TARGETS];
} race_t;

static void configure(round_t *round, uint64_t *random)
{
    round->max_size = 64 * ((size_t)1 << random_below(random, 16));
    round->config.flags = RMH_CHECKED | (random_below(random, 4) ? 0 : RMH_NO_CACHE);
}

static void setup(worker_t *worker)
{
    race_t *race = must_calloc(1, sizeof *race);
    pthread_barrier_init(&race->gate, NULL, worker->round->threads);
    worker->round->state = race;
}

static void line_up(worker_t *worker, race_t *race)
{
    race->is_on = keep_going(worker);
    race->permits = 0;
    race->count = 0;
    while (race->is_on && race->count < MAX_TARGETS && worker->live_bytes < 32 * MIB &&
           checked_alloc(worker, random_size(worker), 0, 0, &race->targets[race->count]) ==
               RMH_OK) {
        race->count++;
    }
    for (size_t i = 0; i < race->count; i++) {
        book_out(worker, &race->targets[i]);
    }
}

static void run(worker_t *worker, race_t *race)
{
    for (size_t i = race->permits++ / 2; i < race->count; i = race->permits++ / 2) {
        rmh_status_t status = rmh_free(worker->round->heap, race->targets[i].block.address);
        if (status == RMH_OK) {
            race->wins[i]++;
        } else {
            expect_status("a second free", status, RMH_ERR_NOT_LIVE);
        }
    }
}

static void judge(race_t *race)
{
    for (size_t i = 0; i < race->count; i++) {
        unsigned wins = atomic_exchange(&race->wins[i], 0);
        if (wins != 1) {
            fault("%u of two frees of the block at %p succeeded", wins,
                  race->targets[i].block.address);
        }
    }
}

static void work(worker_t *worker)
{
    race_t *race = worker->round->state;
    for (;;) {
        if (worker->index == 0) {
            judge(race);
            line_up(worker, race);
        }
        pthread_barrier_wait(&race->gate);
        if (!race->is_on) {
            return;
        }
        run(worker, race);
        pthread_barrier_wait(&race->gate);
    }
}

static void teardown(worker_t *worker)
{
    race_t *race = worker->round->state;
    pthread_barrier_destroy(&race->gate);
    free(race);
}

static const scenario_t SCENARIO = {
    .name = "double-free",
    .summary = "Two frees of one block at once, in checked mode",
    .configure = configure,
    .work = work,
    .setup = setup,
    .teardown = teardown,
};
REGISTER_SCENARIO(SCENARIO)
