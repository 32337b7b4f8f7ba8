/*
 * Pools from UCX: each is one ucp_mem_map, with its key packed once. UCX allocates wherever the
 * placement allows, since only its memory is one-sided between processes on one node. A region
 * carries a placement flag only after the kernel or UCX has confirmed it.
 */
#ifndef ALLOC_UCX_POOL_H
#define ALLOC_UCX_POOL_H

#include <rmaheap.h>

/* The provider's hooks; `opaque` is its struct ucx_source. */
rmh_status_t ucx_acquire(void *opaque, size_t length, rmh_region_t *region);
rmh_status_t ucx_adopt(void *opaque, rmh_region_t *region);
void ucx_release(void *opaque, const rmh_region_t *region);

#endif
