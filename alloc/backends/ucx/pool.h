/*
 * Pools from UCX: each is one ucp_mem_map, with its key packed once. A region
 * carries a placement flag only after the kernel or UCX has confirmed it.
 */
#ifndef ALLOC_UCX_POOL_H
#define ALLOC_UCX_POOL_H

#include <rmaheap.h>

/* The provider's hooks; `opaque` is its struct source. */
rmh_status_t ucx_acquire(void *opaque, size_t length, rmh_region_t *region);
rmh_status_t ucx_adopt(void *opaque, rmh_region_t *region);
void ucx_release(void *opaque, const rmh_region_t *region);

/* The same as ucx_acquire, in place of a device's memory, if the placement allows. */
rmh_status_t ucx_acquire_on_host(void *opaque, size_t length, rmh_region_t *region);

/*
 * Has UCX allocate a pool over addresses that the caller has reserved. Releasing it unmaps them,
 * and so may a failure. Release a region that has a `memh`, even after a failure. Of the
 * placements, only RMH_PLACE_LAZY, RMH_PLACE_PREFAULT and RMH_PLACE_GROUP apply.
 */
rmh_status_t ucx_acquire_at(void *opaque, void *address, size_t length, rmh_region_t *region);

#endif
