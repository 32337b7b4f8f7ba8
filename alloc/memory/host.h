/*
 * Host memory that the heap maps itself, where UCX's allocation will not do.
 * The cookie of such a region is its mapping; that of any other is NULL.
 */
#ifndef ALLOC_HOST_H
#define ALLOC_HOST_H

#include "alloc/memory/placement.h"
#include "alloc/memory/range.h"

/* Fills in `base`, `cookie` and `placement` for the region's `length`; false without memory. */
bool host_map(const struct placement *asked, struct range *range, rmh_region_t *region);

/*
 * Gives a region of the host's the placements that need no mapping of its own: lazy and no_dump.
 * Withholds the heap's own mapping from forked children.
 */
void host_finish(const struct placement *asked, rmh_region_t *region);

/* As host_map(), but over the reserved addresses at the region's `base`, and with no placement. */
bool host_map_at(rmh_region_t *region);

/* Takes back what host_map_at() did, if anything, and leaves the addresses reserved. */
void host_abandon_at(const rmh_region_t *region);

/* Does nothing unless the region is the heap's own mapping. */
void host_unmap(struct range *range, const rmh_region_t *region);

#endif
