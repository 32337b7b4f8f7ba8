/* Pages of host memory for a new pool, whose contents do not matter yet. */
#ifndef ALLOC_PAGES_H
#define ALLOC_PAGES_H

#include "atomics/bits.h"

#include <stdbool.h>

#define HUGE_PAGE (2 * MIB)

/* Private memory that starts on a huge page's boundary, or NULL. */
void *pages_map(size_t length, int protection);

/* Reserved huge pages, or NULL. */
void *pages_map_huge(size_t length);

/* Whether the CPU can write them, which it finds out by overwriting a byte of each. */
bool pages_are_writable(void *start, size_t length);

/* Faults every page in. Where a touch would raise SIGBUS, it returns false. */
bool pages_populate(void *start, size_t length);

/* Faults untouched memory in as transparent huge pages, and says whether all of it became so. */
bool pages_make_huge(void *start, size_t length);

#endif
