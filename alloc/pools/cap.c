#include "alloc/pools/cap.h"

/* The charges exceed a cap that has been lowered, until pools have gone. */
static size_t bytes_under(const struct pools *pools, size_t charged)
{
    size_t cap = settings_max_bytes(pools->settings);
    return cap - min_size(cap, charged);
}

/* Adopted ranges may leave a remainder under the cap that is too small for any pool. */
static size_t bytes_left(const struct pools *pools, size_t charged)
{
    if (pools->settings->flags & RMH_ADOPTED_ONLY) {
        return 0; /* for growth; an adoption is charged without asking */
    }
    return round_down(bytes_under(pools, charged), pools->settings->pool_unit);
}

size_t cap_bytes_left(const struct pools *pools, size_t released)
{
    size_t charged = atom_load(&pools->charged_bytes, SEQ_CST);
    return bytes_left(pools, charged - min_size(charged, released));
}

bool cap_would_allow(const struct pools *pools, size_t bytes, struct amount released)
{
    size_t most = pools->settings->max_pools;
    return cap_bytes_left(pools, released.bytes) >= bytes &&
           (most == 0 || atom_load(&pools->charged_pools, SEQ_CST) - released.pools < most);
}

enum outlook cap_outlook(const struct pools *pools, size_t bytes)
{
    size_t charged = atom_load(&pools->charged_bytes, SEQ_CST);
    if (bytes_left(pools, charged) >= bytes) {
        size_t most = pools->settings->max_pools;
        if (most == 0 || atom_load(&pools->charged_pools, SEQ_CST) < most) {
            return OUTLOOK_ROOM;
        }
        return atom_load(&pools->settled_pools, SEQ_CST) == most ? OUTLOOK_CAPPED : OUTLOOK_PENDING;
    }
    size_t settled = atom_load(&pools->settled_bytes, SEQ_CST);
    return charged == settled ? OUTLOOK_CAPPED : OUTLOOK_PENDING;
}

size_t cap_charge_pool(struct pools *pools)
{
    size_t most = pools->settings->max_pools;
    if (most == 0) {
        return SIZE_MAX;
    }
    uint64_t charged = atom_load(&pools->charged_pools, RELAXED);
    while (charged < most && !atom_cas(&pools->charged_pools, &charged, charged + 1)) {
    }
    return most - charged;
}

static void count_pools(const struct pools *pools, atom_u64 *counter, int change)
{
    if (pools->settings->max_pools != 0) {
        atom_add(counter, (uint64_t)change);
    }
}

void cap_settle(struct pools *pools, size_t length)
{
    count_pools(pools, &pools->settled_pools, 1);
    atom_add(&pools->settled_bytes, length);
}

void cap_unsettle(struct pools *pools, size_t length)
{
    expects(length <= atom_load(&pools->settled_bytes, SEQ_CST));
    atom_sub(&pools->settled_bytes, length);
    count_pools(pools, &pools->settled_pools, -1);
}

size_t cap_charge_bytes(struct pools *pools, size_t least, size_t wanted, size_t unit, size_t tail)
{
    expects(least != 0 && unit % PAGE_BYTES == 0);
    uint64_t charged = atom_load(&pools->charged_bytes, RELAXED);
    for (;;) {
        size_t left = round_down(bytes_under(pools, charged), unit);
        size_t bytes = wanted + tail > left
                           ? min_size(left, settings_max_pool_bytes(pools->settings))
                           : wanted;
        if (bytes < least) {
            return 0;
        }
        if (atom_cas(&pools->charged_bytes, &charged, charged + bytes)) {
            /* Whoever lowers the cap then reads the charges, so one of the two sees the other. */
            if (bytes_under(pools, charged) >= bytes) {
                return bytes;
            }
            charged = atom_sub(&pools->charged_bytes, bytes) - bytes;
        }
    }
}

bool cap_discount(struct pools *pools, size_t length, size_t keep)
{
    uint64_t registered = atom_load(&pools->registered_bytes, SEQ_CST);
    while (registered >= length && registered - length >= keep) {
        if (atom_cas(&pools->registered_bytes, &registered, registered - length)) {
            cap_unsettle(pools, length);
            return true;
        }
    }
    return false;
}

void cap_refund_bytes(struct pools *pools, size_t bytes)
{
    expects(bytes <= atom_load(&pools->charged_bytes, SEQ_CST));
    atom_sub(&pools->charged_bytes, bytes);
}

void cap_refund(struct pools *pools, size_t length)
{
    cap_refund_bytes(pools, length);
    count_pools(pools, &pools->charged_pools, -1);
}
