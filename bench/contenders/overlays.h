/*
 * Overlays: registrations of the caller's own memory, of which a newer may cover older ones.
 *
 * The source is charged once for each byte. The newest overlay takes over the charge of all that
 * it overlaps, so the charged spans are disjoint. Calls may overlap.
 */
#ifndef BENCH_OVERLAYS_H
#define BENCH_OVERLAYS_H

#include <rmaheap.h>
#include <stdbool.h>

typedef struct span {
    uintptr_t start;
    uintptr_t end;
} span_t;

typedef struct overlay {
    span_t charged; /* empty once another has taken it over */
    rmh_region_t region;
} overlay_t;

/* False at the source's cap, or if UCX refuses. `overlay` must not move until it is released. */
bool overlay_register(overlay_t *overlay, uintptr_t start, uintptr_t end);
void overlay_release(overlay_t *overlay);

#endif
