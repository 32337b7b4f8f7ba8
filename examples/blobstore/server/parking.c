#include "server/parking.h"

#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

bool parking_open(parking_t *parking)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&parking->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&parking->lock, NULL);
    parking->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return parking->bell >= 0;
}

void parking_close(parking_t *parking)
{
    close(parking->bell);
    pthread_cond_destroy(&parking->changed);
    pthread_mutex_destroy(&parking->lock);
}

uint64_t parking_count(parking_t *parking, parking_event_t event)
{
    return atomic_load(&parking->counts[event]);
}

void parking_post(parking_t *parking, parking_event_t event)
{
    pthread_mutex_lock(&parking->lock);
    atomic_fetch_add(&parking->counts[event], 1);
    pthread_cond_broadcast(&parking->changed);
    pthread_mutex_unlock(&parking->lock);
}

bool parking_await(parking_t *parking, parking_event_t event, uint64_t seen, deadline_t deadline)
{
    const struct timespec until = {.tv_sec = deadline / 1000, .tv_nsec = deadline % 1000 * 1000000};
    int error = 0;
    pthread_mutex_lock(&parking->lock);
    while (parking_count(parking, event) <= seen && !parking->stopped && error == 0) {
        error = deadline == NO_DEADLINE
                    ? pthread_cond_wait(&parking->changed, &parking->lock)
                    : pthread_cond_timedwait(&parking->changed, &parking->lock, &until);
    }
    pthread_mutex_unlock(&parking->lock);
    return parking_count(parking, event) > seen;
}

void parking_await_round(parking_t *parking)
{
    uint64_t begun = parking_count(parking, PARKING_ROUND_BEGAN);
    eventfd_write(parking->bell, 1);
    parking_await(parking, PARKING_ROUND_ENDED, begun, NO_DEADLINE);
}

void parking_begin_round(parking_t *parking)
{
    eventfd_t rings;
    eventfd_read(parking->bell, &rings);
    parking_post(parking, PARKING_ROUND_BEGAN);
}

void parking_stop(parking_t *parking)
{
    pthread_mutex_lock(&parking->lock);
    parking->stopped = true;
    pthread_cond_broadcast(&parking->changed);
    pthread_mutex_unlock(&parking->lock);
}
