/*
 * The oracle: a provider, and a record of regions and blocks that owes nothing to the heap's.
 *
 * Its regions are bare addresses with nothing mapped, the same in every run. It reuses the lowest
 * free one, so a new pool lands where a trimmed one was.
 */
#ifndef SCHED_ORACLE_H
#define SCHED_ORACLE_H

#include <rmaheap.h>
#include <stdbool.h>

/* Starts a run under a cap, or none if 0. For `adjacent`, see case.h. */
const rmh_provider_t *oracle_reset(size_t max_bytes, bool adjacent);

/* Since the reset, released ones included. */
size_t oracle_registrations(void);

size_t oracle_live_blocks(void);
void *oracle_any_block(void);
void oracle_require_no_regions(void);

#endif
