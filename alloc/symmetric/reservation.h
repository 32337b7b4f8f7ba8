/*
 * Reservation: the addresses that this rank keeps for the symmetric heap. An address is the
 * reservation's start plus an offset. What no segment holds is mapped inaccessible, so nothing else
 * lands there.
 */
#ifndef ALLOC_RESERVATION_H
#define ALLOC_RESERVATION_H

#include "alloc/symmetric/group.h"

#include <stdbool.h>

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

#endif
