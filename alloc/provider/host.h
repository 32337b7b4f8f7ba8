/*
 * Host memory that the heap maps itself, for the placements that UCX's allocation cannot give.
 * The cookie of such a region is its mapping; that of any other is NULL.
 */
#ifndef ALLOC_HOST_H
#define ALLOC_HOST_H

#include "alloc/provider/placement.h"
#include "alloc/provider/range.h"

/* Fills in `base`, `cookie` and `placement` for the region's `length`; false without memory. */
bool host_map(const struct placement *asked, struct range *range, rmh_region_t *region);

/* Does nothing unless host_map() made the region. */
void host_unmap(struct range *range, const rmh_region_t *region);

#endif
