/* Backoff: a bounded wait for another thread, which yields first and then sleeps ever longer. */
#ifndef ATOMICS_BACKOFF_H
#define ATOMICS_BACKOFF_H

#include "atomics/sync.h"

/* Starts zeroed. */
struct backoff {
    unsigned pauses;
    uint64_t start;
    uint64_t waited;
};

/* Pauses once. Returns false, without pausing, once the wait has lasted `limit` nanoseconds. */
static inline bool backoff_pause(struct backoff *backoff, uint64_t limit)
{
    enum {
        YIELDS = 2,
        DOUBLINGS = 6
    };

    if (backoff->waited >= limit) {
        return false;
    }
    if (backoff->pauses == 0) {
        backoff->start = sync_now();
    }
    if (backoff->pauses < YIELDS + DOUBLINGS) {
        backoff->pauses++;
    }
    sync_pause(backoff->pauses <= YIELDS ? 0 : (16 * MICROSECOND) << (backoff->pauses - YIELDS));
    backoff->waited = sync_now() - backoff->start;
    return true;
}

#endif
