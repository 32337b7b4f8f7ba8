#include "preempt.h"

#include "scenario.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static _Thread_local timer_t timer;

static void set_timer(void)
{
    static const struct itimerspec ONCE = {.it_value.tv_nsec = 100000};
    timer_settime(timer, 0, &ONCE, NULL);
}

static void give_way(int signal)
{
    (void)signal;
    int saved = errno;
    sched_yield();
    set_timer();
    errno = saved;
}

void preempt_start(void)
{
    struct sigaction action = {.sa_handler = give_way, .sa_flags = SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    if (sigaction(SIGUSR1, &action, NULL) != 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
        fault("cannot make a timer: %s", strerror(errno));
    }
    set_timer();
}

/* Returns the mask as it was. */
static sigset_t block_signal(void)
{
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    return before;
}

void preempt_stop(void)
{
    block_signal();
    timer_delete(timer);
}

void preempt_join(pthread_t thread)
{
    sigset_t before = block_signal();
    pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
