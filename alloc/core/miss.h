/*
 * The miss path: acting on verdicts until a need is served or refused. It drains caches, grows the
 * heap, recycles pools and waits for other threads, as far as the caller allows.
 */
#ifndef ALLOC_MISS_H
#define ALLOC_MISS_H

#include "alloc/core/slow.h"
#include "alloc/core/verdict.h"

/* A need that may not grow is left in the backlog. Without `may_wait`, no other thread is waited
 * for. */
rmh_status_t miss_serve(struct slow *slow, const char *verb, struct need *need, bool may_wait);

/* Leaves a need to rmh_maintain. */
void miss_backlog(rmh_heap_t *heap, const struct need *need);

/* Leaves a status for the next refusal of a need from the backlog. RMH_OK takes one back. */
void miss_leave_answer(rmh_heap_t *heap, const struct need *need, rmh_status_t status);

#endif
