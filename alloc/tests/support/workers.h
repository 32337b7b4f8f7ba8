/*
 * Workers: test threads, and events that order them without sleeps.
 */
#ifndef RMH_TEST_WORKERS_H
#define RMH_TEST_WORKERS_H

#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>

#include <rmaheap.h>

pthread_t thread_start(void *(*body)(void *), void *argument);
void *thread_join(pthread_t thread);

/* Each post lets one wait through. */
typedef sem_t event_t;

void event_init(event_t *event);
void event_post(event_t *event);
void event_wait(event_t *event);

/* A thread that has used a heap and now sleeps, with whatever its cache kept. */
typedef struct sleeper {
    rmh_heap_t *heap;
    size_t size;
    void *block; /* still live; the test frees it, from its own thread */
    pthread_t thread;
    event_t asleep;
    event_t wake;
} sleeper_t;

/* Returns once the thread holds one block of `size`, has freed another, and sleeps. */
void sleeper_start(sleeper_t *sleeper, rmh_heap_t *heap, size_t size);

/* The thread exits without another call into the library. */
void sleeper_finish(sleeper_t *sleeper);

#endif
