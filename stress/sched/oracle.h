/*
 * The oracle: a provider, and a record of regions and blocks that owes nothing to the heap's.
 *
 * Its regions are bare addresses with nothing mapped, the same in every run. It reuses the lowest
 * free one, so a new pool lands where a trimmed one was.
 */
#ifndef SCHED_ORACLE_H
#define SCHED_ORACLE_H

#include <rmaheap.h>

/* Starts a run under a cap, or none if 0. */
const rmh_provider_t *oracle_reset(size_t max_bytes);

size_t oracle_live_blocks(void);
void *oracle_any_block(void);
void oracle_require_no_regions(void);

#endif
