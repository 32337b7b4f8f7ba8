#include "alloc/memory/provider.h"

#include "alloc/memory/crew.h"
#include "alloc/memory/pages.h"
#include "alloc/store/map.h"

#include <sys/resource.h>

rmh_status_t provider_fail(rmh_status_t status, size_t length, const char *cause)
{
    expects(status != RMH_OK && cause);
    if (status != RMH_ERR_REGISTER) {
        return fail(status, "cannot get {size} for a pool ({text}): free memory, or ask for less",
                    length, cause);
    }
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        return fail(status,
                    "cannot register {size} ({text}): the likely cause is RLIMIT_MEMLOCK, which "
                    "allows {size} in all, and each NIC counts a pool once or twice; raise it "
                    "(ulimit -l) or lower RMH_MAX_BYTES",
                    length, cause, limit.rlim_cur);
    }
    return fail(status,
                "cannot register {size} ({text}): RLIMIT_MEMLOCK is unlimited, so the device or "
                "the system is at a limit; lower RMH_MAX_BYTES or RMH_MAX_POOL_BYTES",
                length, cause);
}

static rmh_status_t check_region(const rmh_region_t *region, size_t length)
{
    uintptr_t base = (uintptr_t)region->base;
    if (base == 0 || base % PAGE_BYTES != 0 || region->length != length) {
        return fail(RMH_ERR_INVALID,
                    "the provider returned {count} bytes at {hex}: it must return exactly the "
                    "{count} asked for, at a page-aligned address",
                    region->length, base, length);
    }
    if (base > ADDRESS_LIMIT - length) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "the provider returned memory at {hex}: pools must lie below {hex}", base,
                    ADDRESS_LIMIT);
    }
    return RMH_OK;
}

static rmh_status_t explain(rmh_status_t status, size_t length, struct cause cause)
{
    if (!cause.text) {
        return provider_fail(status, length, rmh_status_string(status));
    }
    return fail(status,
                cause.error_number ? "cannot get {size} from the provider: {text} ({errno})"
                                   : "cannot get {size} from the provider: {text}",
                length, cause.text, cause.error_number);
}

rmh_status_t provider_acquire(const rmh_provider_t *provider, size_t length, rmh_region_t *region)
{
    expects(length != 0 && length <= ADDRESS_LIMIT);
    struct cause cause;
    struct callback callback = callback_enter();
    rmh_status_t status = provider->acquire(provider->context, length, region);
    if (callback_leave(callback, status, &cause)) {
        return explain(status, length, cause);
    }
    if (status == RMH_OK && (status = check_region(region, length)) != RMH_OK) {
        provider_release(provider, region);
    }
    return status;
}

rmh_status_t provider_check_type(const rmh_region_t *region)
{
    const char *base = region->base;
    if (region->memory_type == 0 &&
        !(cpu_can_read(base) && cpu_can_read(base + region->length - 1))) {
        return fail(RMH_ERR_INVALID,
                    "cannot adopt {size} at {hex} as the host's memory, since the CPU cannot read "
                    "it: for a device's, set memory_type, and use a UCX or provider that knows it",
                    region->length, base);
    }
    return RMH_OK;
}

rmh_status_t provider_adopt(const rmh_provider_t *provider, rmh_region_t *region)
{
    expects(provider->adopt);
    const rmh_region_t asked = *region;
    struct cause cause;
    struct callback callback = callback_enter();
    rmh_status_t status = provider->adopt(provider->context, region);
    if (callback_leave(callback, status, &cause)) {
        return explain(status, asked.length, cause);
    }
    if (status == RMH_OK && (region->base != asked.base || region->length != asked.length)) {
        provider_release(provider, region);
        return fail(RMH_ERR_INVALID,
                    "the provider's adopt function changed the range at {hex}: it must leave base "
                    "and length alone",
                    asked.base);
    }
    if (status == RMH_OK && (status = provider_check_type(region)) != RMH_OK) {
        provider_release(provider, region);
    }
    /* UCX takes managed memory for the host's if it has no transport for the device. */
    if (region->memory_type == 0) {
        region->memory_type = asked.memory_type;
    }
    return status;
}

rmh_status_t provider_zero(const rmh_provider_t *provider, const rmh_block_t *block, size_t from,
                           size_t to)
{
    if (from >= to) {
        return RMH_OK;
    }
    expects(provider->zero && to <= block->size);
    rmh_block_t part = {(char *)block->address + from, block->size - from, block->region};
    struct cause cause;
    struct callback callback = callback_enter();
    rmh_status_t status = provider->zero(provider->context, &part, to - from);
    return callback_leave(callback, status, &cause)
               ? fail(status, "the provider could not zero {size} at {hex}: {text}", to - from,
                      part.address, cause_text(cause, status))
               : status;
}

rmh_status_t provider_copy(const rmh_provider_t *provider, const rmh_block_t *to,
                           const rmh_block_t *from, size_t length)
{
    expects(provider->copy && length <= to->size && length <= from->size);
    struct cause cause;
    struct callback callback = callback_enter();
    rmh_status_t status = provider->copy(provider->context, to, from, length);
    return callback_leave(callback, status, &cause)
               ? fail(status, "the provider could not copy {size} from {hex}: {text}", length,
                      from->address, cause_text(cause, status))
               : status;
}

void provider_release(const rmh_provider_t *provider, const rmh_region_t *region)
{
    struct callback callback = callback_enter();
    provider->release(provider->context, region);
    callback_leave_void(callback);
}

static rmh_status_t attach_one(const struct settings *settings, size_t index,
                               const rmh_region_t *region, rmh_keys_t *keys)
{
    expects(index < settings->registration_count);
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

/* Registrations from `first` on that may attach at once. */
struct group {
    const struct settings *settings;
    uint64_t chosen;
    const rmh_region_t *region;
    rmh_keys_t *keys;
    size_t first;
};

static rmh_status_t attach_in_group(void *context, size_t index)
{
    const struct group *group = context;
    index += group->first;
    return group->chosen & bit(index)
               ? attach_one(group->settings, index, group->region, &group->keys[index])
               : RMH_OK;
}

/* NICs overlap. A local registration keeps its turn, since it may matter who pins a region first.
 */
static size_t group_size(const struct settings *settings, size_t first)
{
    size_t end = first;
    while (crew_size(settings) > 1 && end < settings->registration_count &&
           settings->registrations[end].kind != RMH_KIND_LOCAL) {
        end++;
    }
    return max_size(end - first, 1);
}

rmh_status_t registrations_attach(const struct settings *settings, uint64_t chosen,
                                  rmh_region_t *region, rmh_keys_t *keys)
{
    size_t count = settings->registration_count;
    region->keys = count != 0 ? keys : NULL;
    region->key_count = count;
    for (size_t first = 0, size; first < count; first += size) {
        size = group_size(settings, first);
        uint64_t done;
        rmh_status_t status = crew_run(
            size, attach_in_group, &(struct group){settings, chosen, region, keys, first}, &done);
        if (status != RMH_OK) {
            registrations_detach(settings, chosen & (done << first | (bit(first) - 1)), region);
            return status;
        }
    }
    return RMH_OK;
}

void registrations_detach(const struct settings *settings, uint64_t chosen,
                          const rmh_region_t *region)
{
    expects(region->key_count <= settings->registration_count);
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
