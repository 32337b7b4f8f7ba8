/*
 * Settings: a heap's configuration with the environment and the defaults filled in, and checked.
 *
 * Only the cap changes, and what comes from it. Two reads of those may differ, even in one call.
 */
#ifndef ALLOC_SETTINGS_H
#define ALLOC_SETTINGS_H

#include "atomics/atomic.h"
#include "atomics/bits.h"
#include "atomics/sync.h"

#include <rmaheap.h>

#define CACHE_BYTES_DEFAULT (64 * MIB)

enum {
    CACHE_SHARE_OF_CAP = 8
};

struct settings {
    struct ucp_context *ucp_context;
    rmh_provider_t provider; /* zeroed, until the library fills in one of its own */
    uint64_t flags;
    size_t cache_bytes;     /* 0 for the default: read it with settings_cache_bytes() */
    size_t class_bytes_max; /* larger blocks are whole pages, and have no bin */
    size_t exact_sizes[RMH_EXACT_SIZES_MAX]; /* rounded, and the unused ones last */
    size_t pool_unit; /* every pool, and each of the sizes below, is a multiple of it */
    size_t initial_bytes;
    atom_u64 max_bytes;
    atom_u64 max_pool_bytes; /* pool_limit, or what the cap allows if that is less */
    size_t pool_limit;
    size_t step_bytes; /* pool_limit, if the heap starts at its cap in such pools; or else 0 */
    size_t max_pools;
    size_t headroom_bytes;
    size_t spare_bytes; /* as it was asked for: read it with settings_spare_bytes() */
    uint64_t idle_ms;
    size_t start_threads; /* from 1 to CREW_MAX */
    rmh_event_fn *on_event;
    void *event_context;
    const char *trace_path; /* good only while the heap is being created */
    uint64_t placement;
    uint64_t numa_nodes;
    uint64_t memory_type;
    size_t registration_max; /* the least max_length, or 0 */
    size_t registration_count;
    rmh_registration_t registrations[RMH_REGISTRATIONS_MAX];
};

static inline size_t settings_max_bytes(const struct settings *settings)
{
    return atom_load(&settings->max_bytes, SEQ_CST);
}

static inline size_t settings_max_pool_bytes(const struct settings *settings)
{
    return atom_load(&settings->max_pool_bytes, SEQ_CST);
}

static inline size_t settings_cache_bytes(const struct settings *settings)
{
    if (settings->flags & RMH_NO_CACHE) {
        return 0;
    }
    return settings->cache_bytes
               ? settings->cache_bytes
               : min_size(CACHE_BYTES_DEFAULT, settings_max_bytes(settings) / CACHE_SHARE_OF_CAP);
}

static inline size_t settings_spare_bytes(const struct settings *settings)
{
    return min_size(settings->spare_bytes, settings_max_bytes(settings) - settings->headroom_bytes);
}

/* One thread at a time may set the cap. The headroom's pools stay within max_pool_bytes. */
static inline void settings_set_cap(struct settings *settings, size_t cap)
{
    size_t headroom = settings->headroom_bytes;
    expects(cap != 0 && cap >= headroom && cap % settings->pool_unit == 0);
    atom_store(&settings->max_pool_bytes,
               min_size(settings->pool_limit, max_size(cap - headroom, headroom)), SEQ_CST);
    atom_store(&settings->max_bytes, cap, SEQ_CST);
}

#endif
