/*
 * Makes a thread give up its core at arbitrary instructions, far more often than the kernel would.
 * The timer is set anew after each interruption, so the thread always gets time to run.
 */
#ifndef STRESS_PREEMPT_H
#define STRESS_PREEMPT_H

/* Both act on the calling thread. */
void preempt_start(void);
void preempt_stop(void);

#endif
