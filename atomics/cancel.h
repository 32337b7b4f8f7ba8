/* Cancellation: held off around calls into other code, which may hold a lock or a permit. */
#ifndef ATOMICS_CANCEL_H
#define ATOMICS_CANCEL_H

#include <pthread.h>

/* Returns what sync_cancel_restore() needs. */
static inline int sync_cancel_disable(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void sync_cancel_restore(int state)
{
    pthread_setcancelstate(state, NULL);
}

#endif
