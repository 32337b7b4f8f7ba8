/*
 * Inherit: a thread churns, exits, and leaves its blocks to a new thread, as in Larson and
 * Krishnan's server benchmark. The time includes starting and ending the threads.
 */
#include "churn.h"

#include <pthread.h>
#include <string.h>

enum {
    LIFETIME_OPERATIONS = SCRIPT_STEPS
};

typedef void task_t(churn_t *churn, allocator_t allocator, uint64_t operations);

typedef struct heir {
    worker_t worker;
    task_t *task;
    churn_t *churn;
    uint64_t operations;
} heir_t;

static void *live(void *argument)
{
    heir_t *heir = argument;
    const contender_t *contender = heir->worker.contender;
    if (contender->attach != NULL) {
        heir->worker.local = contender->attach(heir->worker.index);
    }
    heir->task(heir->churn, allocator_of(&heir->worker), heir->operations);
    if (contender->detach != NULL) {
        contender->detach(heir->worker.local);
    }
    return NULL;
}

static void in_new_thread(const worker_t *worker, task_t *task, churn_t *churn, uint64_t operations)
{
    heir_t heir = {*worker, task, churn, operations};
    pthread_t thread;
    int error = pthread_create(&thread, NULL, live, &heir);
    if (error != 0) {
        fail("cannot start a thread: %s", strerror(error));
    }
    pthread_join(thread, NULL);
}

static void fill(churn_t *churn, allocator_t allocator, uint64_t operations)
{
    (void)operations;
    churn_fill(churn, allocator);
}

static void destroy(churn_t *churn, allocator_t allocator, uint64_t operations)
{
    (void)operations;
    churn_destroy(churn, allocator);
}

static void *prepare(const worker_t *worker)
{
    churn_t *churn = churn_create(worker, worker->seed);
    in_new_thread(worker, fill, churn, 0);
    return churn;
}

static void run(const worker_t *worker, uint64_t operations)
{
    while (operations > 0) {
        uint64_t count = operations < LIFETIME_OPERATIONS ? operations : LIFETIME_OPERATIONS;
        in_new_thread(worker, churn_run, worker->state, count);
        operations -= count;
    }
}

static void finish(const worker_t *worker)
{
    in_new_thread(worker, destroy, worker->state, 0);
}

static const workload_t inherit = {
    .name = "inherit",
    .summary = "as small, but a new thread inherits the blocks every 32,768 operations",
    .shape = {.slots = 4096, .least = 16, .most = KIB},
    .warm_up = 2 * SCRIPT_STEPS,
    .cycle = LIFETIME_OPERATIONS,
    .own_threads = true,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
WORKLOAD(inherit)
