/*
 * The overlap map: one bit per 64 bytes of the address space, for all heaps at once.
 *
 * A bit is set only while a live block covers it. Updates are relaxed, so that the map lends the
 * allocator no ordering that it lacks.
 */
#ifndef STRESS_OVERLAP_H
#define STRESS_OVERLAP_H

#include "scenario.h"

enum {
    GRAIN = 64
};

/* Both return whether any of the range was marked before. */
bool overlap_mark(const void *address, size_t size);
bool overlap_clear(const void *address, size_t size);

#endif
