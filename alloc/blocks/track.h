/*
 * Track: what RMH_TRACK adds to a heap. Totals of requested bytes, peaks, and the trace.
 *
 * A live block's side words hold its requested size and, while recording, the tick of its birth.
 * Both are zero at all other times. A block whose side word cannot be mapped counts as if its
 * whole usable size had been requested, and ends the recording.
 */
#ifndef ALLOC_TRACK_H
#define ALLOC_TRACK_H

#include "alloc/base/settings.h"
#include "alloc/store/store.h"

struct tracker;

struct tracked {
    size_t requested_bytes; /* of the live blocks */
    size_t peak_requested_bytes;
    size_t peak_live_bytes;
};

/* Gives NULL without RMH_TRACK. The next four functions then do nothing. */
rmh_status_t track_create(const struct settings *settings, struct tracker **tracker);

/* Call it once nothing can fail the heap's creation: it replaces what the trace's file held. */
void track_start(struct tracker *tracker);

/* Says whether the trace is whole. */
rmh_status_t track_finish(struct tracker *tracker);

void track_destroy(struct tracker *tracker);

struct tracked track_totals(const struct tracker *tracker);

/* These record what has happened to a block. The caller holds the block throughout. */
void track_alloc(struct tracker *tracker, struct map *map, uintptr_t address, size_t requested,
                 size_t alignment, size_t usable);
void track_resize(struct tracker *tracker, struct map *map, uintptr_t address, size_t was_usable,
                  size_t requested, size_t alignment, size_t usable);
void track_free(struct tracker *tracker, struct map *map, uintptr_t address, size_t usable);

#endif
