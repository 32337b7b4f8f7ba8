#include "alloc/memory/registrations.h"

#include "alloc/memory/callback.h"
#include "atomics/bits.h"

static rmh_status_t attach_one(const struct settings *settings, size_t index,
                               const rmh_region_t *region, rmh_keys_t *keys)
{
    const rmh_registration_t *registration = &settings->registrations[index];
    *keys = (rmh_keys_t){.remote_base = (uintptr_t)region->base};
    struct callback callback = callback_enter();
    rmh_status_t status = registration->attach(registration, region, keys);
    struct cause cause;
    if (callback_leave(callback, status, &cause)) {
        (void)fail(status,
                   cause.error_number ? "cannot register {size}: {text} ({errno})"
                                      : "cannot register {size}: {text}",
                   region->length, cause_text(cause, status), cause.error_number);
    }
    if (status != RMH_OK) {
        error_blame(index);
    }
    return status;
}

rmh_status_t registrations_attach(const struct settings *settings, uint64_t chosen,
                                  rmh_region_t *region, rmh_keys_t *keys)
{
    size_t count = settings->registration_count;
    region->keys = count != 0 ? keys : NULL;
    region->key_count = count;
    for (size_t i = 0; i < count; i++) {
        rmh_status_t status = chosen & bit(i) ? attach_one(settings, i, region, &keys[i]) : RMH_OK;
        if (status != RMH_OK) {
            registrations_detach(settings, chosen & (bit(i) - 1), region);
            return status;
        }
    }
    return RMH_OK;
}

void registrations_detach(const struct settings *settings, uint64_t chosen,
                          const rmh_region_t *region)
{
    struct callback callback = callback_enter();
    for (size_t i = region->key_count; i-- > 0;) {
        const rmh_registration_t *registration = &settings->registrations[i];
        if (chosen & bit(i)) {
            registration->detach(registration, region, &region->keys[i]);
        }
    }
    callback_leave_void(callback);
}

uint64_t registrations_for_peers(const struct settings *settings)
{
    uint64_t chosen = 0;
    for (size_t i = 0; i < settings->registration_count; i++) {
        chosen |= settings->registrations[i].kind != RMH_KIND_LOCAL ? bit(i) : 0;
    }
    return chosen;
}
