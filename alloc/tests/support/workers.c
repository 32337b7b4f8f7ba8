#include "workers.h"

#include <errno.h>

#include "check.h"

pthread_t thread_start(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

void *thread_join(pthread_t thread)
{
    void *result = NULL;
    require(pthread_join(thread, &result) == 0);
    return result;
}

void event_init(event_t *event)
{
    require(sem_init(event, 0, 0) == 0);
}

void event_post(event_t *event)
{
    require(sem_post(event) == 0);
}

void event_wait(event_t *event)
{
    while (sem_wait(event) != 0) {
        require(errno == EINTR);
    }
}

static void *use_heap_and_sleep(void *argument)
{
    sleeper_t *sleeper = argument;
    sleeper->block = rmh_alloc(sleeper->heap, sleeper->size);
    void *spare = rmh_alloc(sleeper->heap, sleeper->size);
    require(sleeper->block != NULL && spare != NULL);
    require(rmh_free(sleeper->heap, spare) == RMH_OK);
    event_post(&sleeper->asleep);
    event_wait(&sleeper->wake);
    return NULL;
}

void sleeper_start(sleeper_t *sleeper, rmh_heap_t *heap, size_t size)
{
    *sleeper = (sleeper_t){.heap = heap, .size = size};
    event_init(&sleeper->asleep);
    event_init(&sleeper->wake);
    sleeper->thread = thread_start(use_heap_and_sleep, sleeper);
    event_wait(&sleeper->asleep);
}

void sleeper_finish(sleeper_t *sleeper)
{
    event_post(&sleeper->wake);
    thread_join(sleeper->thread);
}
