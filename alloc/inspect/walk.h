/*
 * The walk over live blocks, in the order of pool ids and then of addresses.
 *
 * Its place is an id and a page, never a pointer, so it can leave the read section to call the
 * user's code while pools come and go.
 */
#ifndef ALLOC_WALK_H
#define ALLOC_WALK_H

#include "alloc/core/heap.h"

/* Lists the first few live blocks on standard error, and their total. Silent if there are none. */
void walk_report_leaks(const rmh_heap_t *heap);

#endif
