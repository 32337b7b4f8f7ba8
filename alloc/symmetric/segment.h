/* Segment: one pool of the same length on every rank, and this rank's key to each of them. */
#ifndef ALLOC_SEGMENT_H
#define ALLOC_SEGMENT_H

#include "alloc/backends/ucx/provider.h"
#include "alloc/symmetric/endpoints.h"

struct segment {
    rmh_region_t region;   /* this rank's pool; zeroed if there is none */
    rmh_target_t *targets; /* every rank's */
};

/* Collective. Registers this rank's pool at `address`. Close the segment even after a failure. */
rmh_status_t segment_open(struct segment *segment, struct group *group,
                          const struct endpoints *endpoints, struct source *ucx, void *address,
                          size_t length);

/* Destroys the keys, which must go before their endpoints. */
void segment_disconnect(struct segment *segment, const struct group *group);

/* Releases this rank's pool, which leaves a hole in the reservation. */
void segment_close(struct segment *segment, struct source *ucx);

#endif
