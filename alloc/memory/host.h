/*
 * Host memory that the library maps itself, placed as asked. The cookie of such a region is the
 * start of its mapping. Any other region of host memory has a NULL cookie.
 */
#ifndef ALLOC_HOST_H
#define ALLOC_HOST_H

#include "alloc/memory/placement.h"
#include "atomics/runs.h"

/*
 * The addresses reserved for an expandable heap. They stay mapped from opening to closing, so no
 * other mapping can land among them. What no pool holds is inaccessible and takes no memory. Any
 * number of threads may commit and give back at once. A zeroed range has no room.
 */
struct range {
    char *start;
    size_t length;
    struct runs taken;
};

/* Reserves addresses for a heap with that cap. Leaves the range zeroed if the system refuses. */
void range_open(struct range *range, size_t max_bytes);
void range_close(struct range *range);

/* pages_populate(), shared among this thread's crew. */
bool host_populate(void *start, size_t length);

/* Fills in `base`, `cookie` and `placement` for the region's `length`; false without memory. */
bool host_map(const struct placement *asked, struct range *range, rmh_region_t *region);

/*
 * The last step for any host region: confirms RMH_PLACE_LAZY and applies RMH_PLACE_NO_DUMP, if
 * asked. If the library mapped the region, it also withholds it from forked children.
 */
void host_finish(const struct placement *asked, rmh_region_t *region);

/* As host_map(), but over the reserved addresses at the region's `base`, and with no placement. */
bool host_map_at(rmh_region_t *region);

/* Takes back what host_map_at() did, if anything, and leaves the addresses reserved. */
void host_abandon_at(const rmh_region_t *region);

/* Unmaps a region that the library mapped, or returns it to the range. Ignores any other. */
void host_unmap(struct range *range, const rmh_region_t *region);

#endif
