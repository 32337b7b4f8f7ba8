/*
 * Mappings that one run has released, kept for the next. Page faults would otherwise take most of
 * a run's time. To the library, a kept mapping is as zeroed as a new one.
 */
#ifndef SCHED_MAPPINGS_H
#define SCHED_MAPPINGS_H

#include <stddef.h>

/* Takes over a mapping from vm_reserve() that nothing uses any more. */
void mappings_keep(void *start, size_t length);

#endif
