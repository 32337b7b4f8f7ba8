/* A rank's memory: the addresses that it reserves, and the segments that are mapped into them. */
#ifndef ALLOC_SEGMENT_H
#define ALLOC_SEGMENT_H

#include "alloc/backends/ucx/provider.h"
#include "alloc/symmetric/group.h"

/*
 * Reservation: the addresses that this rank keeps for the symmetric heap. An address is the
 * reservation's start plus an offset. What no segment holds is mapped inaccessible, so nothing else
 * lands there.
 */

struct reservation {
    char *start; /* a multiple of RMH_SYMMETRIC_GRAIN */
    size_t length;
};

/* Collective. Opens it at `address` if that is set, or else at one address for all if `same`. */
rmh_status_t reservation_open(struct reservation *reservation, struct group *group, size_t length,
                              void *address, bool same);

/* Fills the hole that a segment has left. False if another mapping may have got there first. */
bool reservation_mend(const struct reservation *reservation, size_t offset, size_t length);

/* Gives up a stretch that holds no segment and no hole. */
void reservation_release(const struct reservation *reservation, size_t from, size_t to);

/* Segment: one pool of the same length on every rank, and this rank's key to each of them. */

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
