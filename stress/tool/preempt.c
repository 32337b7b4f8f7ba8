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

void preempt_stop(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    timer_delete(timer);
}
