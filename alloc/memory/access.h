/*
 * Access: who can attach the memory that UCX has just allocated.
 *
 * UCX opens its System V segments to the owner's group, and has no setting against that. Its files
 * are the owner's alone. A segment is closed before it holds any data, and one that another process
 * has attached by then is never used.
 */
#ifndef ALLOC_ACCESS_H
#define ALLOC_ACCESS_H

#include <rmaheap.h>
#include <stdbool.h>

/*
 * Closes a new region to other users, or under RMH_PLACE_GROUP notes in its placement that the
 * group has it. Also withholds a shared one from forked children. After false, do not use it.
 */
bool access_restrict(uint64_t placement, rmh_region_t *region);

#endif
