/*
 * Pools: the state of a heap's registrations. This layer adds and releases them, counts them
 * against the caps, and chooses their sizes. It never decides whether a request needs one.
 */
#ifndef ALLOC_POOLS_H
#define ALLOC_POOLS_H

#include "alloc/base/settings.h"
#include "alloc/cache/drain.h"

/* Starts zeroed, but for the pointers. */
struct pools {
    const struct settings *settings;
    struct source *source;
    struct store *store;
    struct cache_set *caches;

    /* cap.h */
    atom_u64 charged_bytes;    /* from before a registration to after its release */
    atom_u64 registered_bytes; /* of the listed pools */
    atom_u64 lingering_bytes;  /* of the retired pools that peers still use (trim.h) */
    atom_u64 settled_bytes;    /* the sum of those two: charged, and not on the way in or out */
    atom_u64 charged_pools;    /* the same for max_pools, kept only if it is set */
    atom_u64 settled_pools;
    atom_u64 lingering_pools;
    size_t lowered_at_bytes; /* charged when the cap was last set; guarded by sync_lock() */
    atom_u64 retirements;    /* of pools that went on to linger */

    /* trim.h */
    _Atomic uintptr_t leaving; /* the pools that are sealed, and not released yet */
    atom_u64 may_drain;        /* not 0 if some pool is draining */

    /* growth.h */
    atom_u64 permits;
    atom_u64 last_pool_id;
    atom_u64
        publications; /* pools that have been listed; it lags the last id while one is not yet */
    atom_u64 refusal; /* the provider's last: the bytes, a multiple of a page, plus the status */
    atom_u64 peak_registered_bytes;
    atom_u64 registration_ns; /* spent in the provider, on attempts that failed too */

    /* shrink.h */
    atom_u64 shrinks_begun;
    atom_u64 shrinks_ended;
    atom_u64 shrinks_undone;

    /* policy.h. The first three count from the last trim that could have outdated them. */
    atom_u64 peak_used_bytes;
    atom_u64 largest_request; /* that the heap has grown for */
    atom_u64 largest_pool;
    atom_u64 returns_seen; /* of blocks to the store, when it last grew on demand */
    atom_u64 short_increments;
    atom_u64 grants; /* pools that the provider has granted */
    atom_u64 longest_grant;
    atom_u64 limited_until; /* that count of grants, no pool is longer unless its block is */
};

#endif
