/* Placement: where a heap's pools should lie, and the words for what they did not get. */
#ifndef ALLOC_PLACEMENT_H
#define ALLOC_PLACEMENT_H

#include <rmaheap.h>
#include <stdbool.h>

enum {
    PLACE_ANY_HUGE = RMH_PLACE_HUGE | RMH_PLACE_TRANSPARENT_HUGE,
    MEMORY_TYPES_MAX = 64, /* UCX lists the types that a context knows in one word */
};

struct placement {
    uint64_t flags;
    uint64_t numa_nodes; /* 0 stands for the node of the thread that grows the heap */
    uint64_t memory_type;
    bool host_fallback; /* RMH_HOST_FALLBACK */
};

/* Completes `placement` and `numa_nodes` from the environment, and checks them and `memory_type`.
 */
rmh_status_t placement_resolve(rmh_config_t *config);

/* What pool lengths should be multiples of, or 0 for the page size. */
size_t placement_granularity(const rmh_config_t *config);

/* Fails if the placement names a device that the host may not stand in for. */
rmh_status_t placement_allow_host(const struct placement *asked, size_t length, bool device_exists);

/* Fails if the region lacks a flag that was asked for: RMH_PLACE_NO_DUMP always, any if strict. */
rmh_status_t placement_enforce(const struct placement *asked, const rmh_region_t *region);

/* Returns a copy. If it asks for NUMA and names no node, the copy names this thread's, or its
 * crew's. */
struct placement placement_here(const struct placement *asked);

/* Clears RMH_PLACE_LAZY if a registration has pinned the region, and then fails if strict. */
rmh_status_t placement_confirm_lazy(uint64_t asked, rmh_region_t *region);

#endif
