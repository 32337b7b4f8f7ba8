/* What other calls tell the waits for room. */
#ifndef ALLOC_WAIT_H
#define ALLOC_WAIT_H

#include "alloc/core/heap.h"

/* Has every queued wait ask whether it can still be served. Needs sync_lock(). */
void wait_wake_all(rmh_heap_t *heap);

#endif
