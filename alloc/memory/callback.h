/*
 * Around a call into a provider, a registration or a transport. The thread cannot be cancelled
 * inside one, which would lose its permit and its share of the cap.
 */
#ifndef ALLOC_CALLBACK_H
#define ALLOC_CALLBACK_H

#include "alloc/base/error.h"
#include "atomics/sync.h"

struct callback {
    struct failure earlier;
    int cancel_state;
};

static inline struct callback callback_enter(void)
{
    struct callback callback = {error_get(), sync_cancel_disable()};
    error_set((struct failure){0});
    return callback;
}

/*
 * Returns whether the call has failed and still needs a sentence, which the library's own callbacks
 * give themselves. `cause` is then what it has told rmh_fail, or zero.
 */
static inline bool callback_leave(struct callback callback, rmh_status_t status,
                                  struct cause *cause)
{
    sync_cancel_restore(callback.cancel_state);
    if (status == RMH_OK) {
        error_set(callback.earlier);
    }
    *cause = error_cause();
    return status != RMH_OK && (cause->text || !error_get().sentence);
}

/* After a call that cannot fail. */
static inline void callback_leave_void(struct callback callback)
{
    callback_leave(callback, RMH_OK, &(struct cause){0});
}

#endif
