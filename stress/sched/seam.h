/* The scheduler's side of atomics/scheduled.h and atomics/sync.h. */
#ifndef SCHED_SEAM_H
#define SCHED_SEAM_H

#include <stdbool.h>

/* Starts a run: the clock is at 0, and the kernel grants or refuses the heavy fence. */
void seam_reset(bool heavy_fence);

#endif
