/*
 * Makes a thread give up its core at arbitrary instructions, far more often than the kernel would.
 * The timer is set anew after each interruption, so the thread always gets time to run.
 */
#ifndef STRESS_PREEMPT_H
#define STRESS_PREEMPT_H

#include <pthread.h>

/* Both act on the calling thread. */
void preempt_start(void);
void preempt_stop(void);

/*
 * pthread_join() for a thread that may be preempted. TSan runs a signal handler at once during a
 * join, even while it holds its own lock to free the ended thread's TLS, and then deadlocks.
 */
void preempt_join(pthread_t thread);

#endif
