/* The probes. Each prints its figures as lines of NAME VALUE. */
#ifndef BENCH_PROBE_PROBES_H
#define BENCH_PROBE_PROBES_H

#include "harness/script.h"

#include <stdbool.h>

/* For callgrind, which should collect only inside the functions named counted_*. */
void probe_pair(uint32_t size, bool sized);
void probe_churn(void);
void probe_handoff(void);
void probe_uncached(uint32_t least, uint32_t most);
void probe_growing(bool aligned, uint32_t count);
void probe_crowded(const char *name, uint32_t count);
void probe_scale(const char *mix, const char *tenfold);

/* How much anonymous memory a heap with about `live_bytes` in such blocks makes resident. */
void probe_resident(uint32_t least, uint32_t most, uint64_t live_bytes);

#endif
