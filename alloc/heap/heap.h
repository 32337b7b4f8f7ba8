/* The heap: the layers put together. It lives in reserved address space, and starts zeroed. */
#ifndef ALLOC_HEAP_H
#define ALLOC_HEAP_H

#include "alloc/cache/thread.h"
#include "alloc/heap/maintain.h"
#include "alloc/heap/settings.h"
#include "alloc/provider/ucx.h"

enum {
    STATUS_COUNT = 16
};

/* growth.h */
struct growth {
    atom_u64 charged_bytes; /* against the cap: from before a registration to after its release */
    atom_u64 registered_bytes; /* of the listed pools */
    atom_u64 charged_pools;    /* the same two for max_pools, kept only if it is set */
    atom_u64 listed_pools;
    atom_u64 registrations;
    atom_u64 tickets;
    atom_u64 peak_registered_bytes;
    atom_u64 registration_ns; /* spent in the provider, on attempts that failed too */
};

struct rmh_heap {
    struct settings settings;
    struct ucx_source ucx;
    struct tracker *tracker; /* track.h; NULL without RMH_TRACK */
    atom_u64 wanted_room;    /* room.h */
    struct cache_set caches;
    _Alignas(CACHE_LINE) struct growth growth;
    _Alignas(CACHE_LINE) struct maintenance maintenance;
    long process; /* that created the heap */
    atom_u64 failures[STATUS_COUNT]; /* of allocations and frees */
    _Alignas(CACHE_LINE) struct store store;
};

#endif
