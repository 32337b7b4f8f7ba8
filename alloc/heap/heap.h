/* The heap: the layers put together. It lives in reserved address space, and starts zeroed. */
#ifndef ALLOC_HEAP_H
#define ALLOC_HEAP_H

#include "alloc/cache/thread.h"
#include "alloc/heap/loans.h"
#include "alloc/heap/maintain.h"
#include "alloc/heap/settings.h"
#include "alloc/provider/ucx.h"

/* growth.h, cap.h and step.h */
struct growth {
    atom_u64 charged_bytes; /* against the cap: from before a registration to after its release */
    atom_u64 registered_bytes; /* of the listed pools */
    atom_u64 lingering_bytes;  /* of the retired pools that peers still hold (hold.h) */
    atom_u64 settled_bytes;    /* the sum of those two: charged, and not on the way in or out */
    atom_u64 charged_pools;    /* the same for max_pools, kept only if it is set */
    atom_u64 settled_pools;
    atom_u64 registrations; /* the last id given to a pool */
    atom_u64 publications;  /* equal to that when every such pool has been listed */
    atom_u64 tickets;
    atom_u64 peak_registered_bytes;
    atom_u64 peak_used_bytes; /* hoard.h; since the heap last shrank */
    atom_u64 returns_seen;    /* of blocks to the store, when it last grew on demand */
    atom_u64 short_steps;
    atom_u64 largest_request;  /* that the heap has grown for */
    atom_u64 provider_refused; /* even the least that was needed, when it was last asked */
    atom_u64 registration_ns;  /* spent in the provider, on attempts that failed too */
};

/* remote/peer.c */
struct audience {
    uint64_t heap_id;     /* random, and never 0 */
    atom_u64 retirements; /* of pools that peers held */
    /* The rest is under sync_lock(). */
    uint64_t last_peer_id;
    struct rmh_peer *peers;
    void (*dismiss)(rmh_heap_t *heap); /* drops them */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps writers off the fast paths. */
struct rmh_heap {
    struct settings settings;
    struct ucx_source ucx;
    struct tracker *tracker; /* track.h; NULL without RMH_TRACK */
    atom_u64 wanted_room;    /* room.h */
    atom_u64 unheard_room;   /* a pool was released while nobody had asked for the notice */
    struct loans loans;
    struct cache_set caches;
    _Alignas(CACHE_LINE) struct growth growth;
    _Alignas(CACHE_LINE) struct maintenance maintenance;
    long process; /* that created the heap */
    struct audience audience;
    _Alignas(CACHE_LINE) struct store store;
};

#endif
