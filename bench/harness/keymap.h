/*
 * The key map: from any address to its region, for contenders that have no such lookup.
 *
 * A two-level table with an entry per 4 KiB, so a lookup is two loads however
 * many regions there are. Regions stay until the end. Adding and finding may overlap.
 */
#ifndef BENCH_KEYMAP_H
#define BENCH_KEYMAP_H

#include <rmaheap.h>

/* Keeps a copy of `region`, whose ends are multiples of 4 KiB. */
void keymap_add(const rmh_region_t *region);

/* NULL for an address in no region. */
const rmh_region_t *keymap_find(const void *address);

/* The same, as a contender's `region_of`. */
static inline const rmh_region_t *keymap_region_of(void *local, const void *address)
{
    (void)local;
    return keymap_find(address);
}

/* Gives every region back to `source`. No call may overlap or follow this one. */
void keymap_release_all(const rmh_provider_t *source);

#endif
