/* Short-lived threads that inherit each other's blocks. */
#include "../preempt.h"
#include "../shelf.h"

#include <pthread.h>
#include <string.h>

static void configure(round_t *round, uint64_t *random)
{
    round->config.max_bytes = random_below(random, 2) ? 8 * MIB : 0;
}

static void *live_briefly(void *argument)
{
    worker_t *worker = argument;
    shelf_churn(worker, shelf_of(worker), 1 + (unsigned)random_below(&worker->random, 256));
    return NULL;
}

static void work(worker_t *worker)
{
    while (keep_going(worker)) {
        bool trims = random_below(&worker->random, 16) == 0;
        pthread_t thread;
        int error = pthread_create(&thread, NULL, live_briefly, worker);
        if (error) {
            fault("cannot start a thread: %s", strerror(error));
        }
        if (trims) {
            rmh_trim(worker->round->heap, 0);
        }
        preempt_join(thread);
    }
}

static const scenario_t SCENARIO = {
    .name = "thread-churn",
    .summary = "Short-lived threads that inherit each other's blocks",
    .configure = configure,
    .work = work,
    .setup = shelves_setup,
    .teardown = shelves_teardown,
};
REGISTER_SCENARIO(SCENARIO)
