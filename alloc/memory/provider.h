/*
 * Calls into a heap's provider and registrations, which may be the caller's code. Each answer is
 * checked, and each failure gets a sentence. A region has all the registrations that were chosen
 * for it, or none.
 */
#ifndef ALLOC_PROVIDER_H
#define ALLOC_PROVIDER_H

#include "alloc/base/error.h"
#include "alloc/base/settings.h"
#include "atomics/sync.h"

#include <rmaheap.h>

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

/* Fills a zeroed region with `length` bytes that the address map can describe. */
rmh_status_t provider_acquire(const rmh_provider_t *provider, size_t length, rmh_region_t *region);

/* Fails if a range to adopt would pass for the host's memory, although the CPU cannot read it. */
rmh_status_t provider_check_type(const rmh_region_t *region);

/* Registers the region's range, which stays as it is. The provider must have the hook. */
rmh_status_t provider_adopt(const rmh_provider_t *provider, rmh_region_t *region);

/* The first zeroes [from, to) of a block. The provider must have these hooks too. */
rmh_status_t provider_zero(const rmh_provider_t *provider, const rmh_block_t *block, size_t from,
                           size_t to);
rmh_status_t provider_copy(const rmh_provider_t *provider, const rmh_block_t *to,
                           const rmh_block_t *from, size_t length);

void provider_release(const rmh_provider_t *provider, const rmh_region_t *region);

/* Records that `length` bytes could not be registered. `cause` is a static string. */
rmh_status_t provider_fail(rmh_status_t status, size_t length, const char *cause);

/* Makes the zeroed `keys` the region's. `chosen` has a bit for each registration to ask. */
rmh_status_t registrations_attach(const struct settings *settings, uint64_t chosen,
                                  rmh_region_t *region, rmh_keys_t *keys);

/* In the opposite order. */
void registrations_detach(const struct settings *settings, uint64_t chosen,
                          const rmh_region_t *region);

/* A bit for each registration that has keys for peers. */
uint64_t registrations_for_peers(const struct settings *settings);

#endif
