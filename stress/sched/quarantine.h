/*
 * Quarantine: the library's metadata is not really freed until the run ends, so that an access to
 * freed metadata is caught on the spot. The linker routes the library's calls here.
 */
#ifndef SCHED_QUARANTINE_H
#define SCHED_QUARANTINE_H

#include <stdbool.h>

bool quarantine_holds(const void *address);

/* Whether one of the last run's scheduled threads freed it, other than `thread`. */
bool quarantine_freed_by_another(const void *address, int thread);

/* Frees what was held back. */
void quarantine_clear(void);

#endif
