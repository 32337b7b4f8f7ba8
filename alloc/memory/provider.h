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

/*
 * What is saved around a call into a provider, a registration or a transport. Cancellation is off
 * during the call, since a cancelled thread would keep its permit and its share of the cap.
 */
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
 * Returns true if the callback failed and the caller must record the error; the library's own
 * callbacks record theirs. `cause` is then what the callback passed to rmh_fail, or zero.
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

/* Ends a callback that returns no status. */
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

/* Zeroes the bytes [from, to) of a block. The provider must have the hook. */
rmh_status_t provider_zero(const rmh_provider_t *provider, const rmh_block_t *block, size_t from,
                           size_t to);

/* Copies the first `length` bytes of a block. The provider must have the hook. */
rmh_status_t provider_copy(const rmh_provider_t *provider, const rmh_block_t *to,
                           const rmh_block_t *from, size_t length);

void provider_release(const rmh_provider_t *provider, const rmh_region_t *region);

/* Records that `length` bytes could not be registered. `cause` is a static string. */
rmh_status_t provider_fail(rmh_status_t status, size_t length, const char *cause);

/* Attaches each registration whose bit is in `chosen`. The zeroed `keys` become the region's. */
rmh_status_t registrations_attach(const struct settings *settings, uint64_t chosen,
                                  rmh_region_t *region, rmh_keys_t *keys);

/* Detaches the chosen registrations, the last one first. */
void registrations_detach(const struct settings *settings, uint64_t chosen,
                          const rmh_region_t *region);

/* A bit for each registration that has keys for peers. */
uint64_t registrations_for_peers(const struct settings *settings);

#endif
