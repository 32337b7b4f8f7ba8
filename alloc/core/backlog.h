/*
 * The backlog: needs that were not allowed to grow the heap, kept for rmh_maintain, and the
 * statuses of those that it could not serve. Every call here is lock-free.
 *
 * A need may displace another of similar size, or be mixed with it. That costs a round at most,
 * because a caller that is still refused leaves its need again.
 */
#ifndef ALLOC_BACKLOG_H
#define ALLOC_BACKLOG_H

#include "alloc/core/verdict.h"

/* `refused`: the provider has refused a pool for this need. */
void backlog_leave(rmh_heap_t *heap, const struct need *need, bool refused);

/* Takes each need out and passes it to `serve`, largest first. One thread at a time may call it. */
void backlog_take_each(rmh_heap_t *heap, void (*serve)(void *context, struct need need),
                       void *context);

/* Records why rmh_maintain gave up on a need. RMH_OK erases the record. */
void backlog_set_status(rmh_heap_t *heap, const struct need *need, rmh_status_t status);

/* Returns the status recorded for this need and erases it, or returns RMH_OK if there is none. */
rmh_status_t backlog_take_status(rmh_heap_t *heap, const struct need *need);

#endif
