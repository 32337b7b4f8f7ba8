#include "engine.h"

#include "fault.h"
#include "store_buffer.h"

#include <pthread.h>
#include <semaphore.h>

struct thread {
    const struct actor *actor;
    pthread_t handle;
    sem_t turn;
    bool (*ready)(int thread); /* set while it is blocked */
    bool body_done;
    bool ended;
};

static struct {
    struct thread threads[MAX_THREADS];
    int count;
    struct policy *policy;
    size_t steps;
    sem_t main_turn;
} engine;

static _Thread_local int self = NO_THREAD;
static pthread_key_t end_key;

int engine_self(void)
{
    return self;
}

int next_runnable(unsigned runnable, int thread)
{
    for (int i = 1; i <= MAX_THREADS; i++) {
        if (runnable & 1U << (thread + i) % MAX_THREADS) {
            return (thread + i) % MAX_THREADS;
        }
    }
    return NO_THREAD;
}

struct choice default_choice(const struct step *step)
{
    bool moves_on = step->kind == STEP_PAUSE || step->kind == STEP_HANDOVER;
    return (struct choice){moves_on ? next_runnable(step->runnable, step->thread) : step->thread,
                           0};
}

static void wait_for(sem_t *turn)
{
    while (sem_wait(turn) != 0) {
    }
}

/* Asks the policy, and wakes the thread that it names. Returns whether that is another one. */
static bool pass_turn(struct step step)
{
    bool all_ended = true;
    for (int i = 0; i < engine.count; i++) {
        const struct thread *thread = &engine.threads[i];
        step.runnable |= (unsigned)(!thread->ended && (!thread->ready || thread->ready(i))) << i;
        step.unfinished |= (unsigned)(!thread->body_done && !thread->actor->may_block) << i;
        all_ended &= thread->ended;
    }
    if (all_ended) {
        sem_post(&engine.main_turn);
        return true;
    }
    if (!step.runnable) {
        fault("deadlock: every thread that has not ended is blocked");
    }
    if (engine.steps == MAX_STEPS) {
        fault("no progress: thread %d is still running after %d steps", step.thread, MAX_STEPS);
    }
    step.buffered = store_buffer_length(step.thread);
    struct choice choice = engine.policy->choose(engine.policy, engine.steps++, &step);
    if (choice.thread < 0 || !(step.runnable & 1U << choice.thread)) {
        fault("the schedule names thread %d, which cannot run at step %zu", choice.thread,
              engine.steps - 1);
    }
    if (choice.thread == step.thread) {
        return false;
    }
    store_buffer_flush(step.thread, choice.hold);
    sem_post(&engine.threads[choice.thread].turn);
    return true;
}

void engine_step(enum step_kind kind, const void *object, const void *site)
{
    if (self != NO_THREAD &&
        pass_turn((struct step){.kind = kind, .thread = self, .object = object, .site = site})) {
        wait_for(&engine.threads[self].turn);
    }
}

void engine_block_until(bool (*ready)(int thread))
{
    if (self != NO_THREAD && !ready(self)) {
        engine.threads[self].ready = ready;
        engine_step(STEP_HANDOVER, NULL, NULL);
        engine.threads[self].ready = NULL;
    }
}

/* Asks for a second round of TLS destructors, so that the library's runs under the scheduler. */
static void end_thread(void *round)
{
    if (round == &engine) {
        pthread_setspecific(end_key, &end_key);
        return;
    }
    int index = self;
    self = NO_THREAD;
    engine.threads[index].ended = true;
    store_buffer_flush(index, 0);
    pass_turn((struct step){.kind = STEP_HANDOVER, .thread = index});
}

static void *run_thread(void *argument)
{
    struct thread *thread = argument;
    pthread_setspecific(end_key, &engine);
    if (thread->actor->prepare) {
        thread->actor->prepare();
    }
    sem_post(&engine.main_turn);
    wait_for(&thread->turn);
    self = (int)(thread - engine.threads);
    thread->actor->body();
    thread->body_done = true;
    return NULL;
}

static void make_end_key(void)
{
    pthread_key_create(&end_key, end_thread);
}

size_t engine_run(const struct actor *actors, int count, struct policy *policy)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_end_key);
    engine.count = count;
    engine.policy = policy;
    engine.steps = 0;
    sem_init(&engine.main_turn, 0, 0);
    for (int i = 0; i < count; i++) {
        struct thread *thread = &engine.threads[i];
        *thread = (struct thread){.actor = &actors[i]};
        sem_init(&thread->turn, 0, 0);
        if (pthread_create(&thread->handle, NULL, run_thread, thread) != 0) {
            fault("cannot start a thread");
        }
        wait_for(&engine.main_turn);
    }
    pass_turn((struct step){.kind = STEP_HANDOVER, .thread = NO_THREAD});
    wait_for(&engine.main_turn);
    for (int i = 0; i < count; i++) {
        pthread_join(engine.threads[i].handle, NULL);
    }
    return engine.steps;
}
