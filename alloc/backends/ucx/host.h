/*
 * Host memory, registered with UCX. UCX allocates wherever the placement and the room for shared
 * memory allow, since only its memory is one-sided between processes on one node.
 */
#ifndef ALLOC_UCX_HOST_H
#define ALLOC_UCX_HOST_H

#include "alloc/memory/source.h"

/* Fills in a region that has only its `length`, all but the key. */
rmh_status_t ucx_host_map(struct source *source, const struct placement *asked,
                          rmh_region_t *region);

/*
 * The same over the addresses at the region's `base`, which the caller has reserved. If the region
 * has a `memh` after a failure, the caller must release it.
 */
rmh_status_t ucx_host_map_at(const struct source *source, rmh_region_t *region);

#endif
