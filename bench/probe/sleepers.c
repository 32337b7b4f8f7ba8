#include "sleepers.h"
#include "harness/fail.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    REPLACEMENTS = 16
};

struct sleepers {
    stock_t *stock;
    pthread_barrier_t turn_over; /* the newest sleeper and its starter */
    pthread_barrier_t wake;      /* all of them */
    unsigned count;
    pthread_t threads[];
};

static void *work_then_sleep(void *argument)
{
    sleepers_t *sleepers = argument;
    stock_churn(sleepers->stock, REPLACEMENTS);
    pthread_barrier_wait(&sleepers->turn_over);
    pthread_barrier_wait(&sleepers->wake);
    return NULL;
}

sleepers_t *sleepers_start(stock_t *stock, unsigned count)
{
    sleepers_t *sleepers = zeroed(sizeof *sleepers + count * sizeof(pthread_t));
    sleepers->stock = stock;
    sleepers->count = count;
    pthread_barrier_init(&sleepers->turn_over, NULL, 2);
    pthread_barrier_init(&sleepers->wake, NULL, count + 1);
    for (unsigned i = 0; i < count; i++) {
        int error = pthread_create(&sleepers->threads[i], NULL, work_then_sleep, sleepers);
        if (error != 0) {
            fail("cannot start a thread: %s", strerror(error));
        }
        pthread_barrier_wait(&sleepers->turn_over);
    }
    return sleepers;
}

void sleepers_stop(sleepers_t *sleepers)
{
    pthread_barrier_wait(&sleepers->wake);
    for (unsigned i = 0; i < sleepers->count; i++) {
        pthread_join(sleepers->threads[i], NULL);
    }
    pthread_barrier_destroy(&sleepers->turn_over);
    pthread_barrier_destroy(&sleepers->wake);
    free(sleepers);
}
