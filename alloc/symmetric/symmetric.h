/*
 * The symmetric heap: the parts put together.
 *
 * Rank 0 alone decides where collective blocks lie, with an ordinary heap that has adopted its
 * segments, and its votes carry the offsets. So no rank can drift from the others.
 */
#ifndef ALLOC_SYMMETRIC_H
#define ALLOC_SYMMETRIC_H

#include "alloc/memory/fork.h"
#include "alloc/symmetric/segment.h"
#include "atomics/bits.h"

#define GRAIN ((size_t)RMH_SYMMETRIC_GRAIN)

enum {
    SEGMENTS_MAX = 256
};

/* The two ends of lending between this rank and another. */
struct lending {
    rmh_peer_t *peer;
    rmh_remote_t *remote;
};

struct rmh_symmetric {
    struct group group;
    struct source ucx;
    struct fork_watch fork;
    struct endpoints endpoints;
    struct reservation reservation;
    bool is_inherited; /* by a forked child, which is no rank */

    /* The collective part, from offset 0 to max_bytes. */
    size_t max_bytes;
    size_t bytes;        /* that the segments cover, from offset 0 */
    size_t lost_bytes;   /* that follow `bytes`, and that a failed growth lost to another mapping */
    rmh_heap_t *planner; /* on rank 0 only */
    uint8_t *segment_of_grain;
    size_t segment_count;
    struct segment segments[SEGMENTS_MAX];

    /* The slices, which follow it in order of rank. */
    size_t slice_bytes;
    struct segment slices;
    rmh_heap_t *slice;
    struct lending *lending; /* by rank; NULL without loans */
};

static inline size_t slice_offset(const rmh_symmetric_t *symmetric, int rank)
{
    return symmetric->max_bytes + (size_t)rank * symmetric->slice_bytes;
}

/* A collective call's first step: flushes this rank's transfers, then votes. */
static inline rmh_status_t symmetric_enter(rmh_symmetric_t *symmetric, struct vote vote)
{
    if (symmetric->is_inherited) {
        return fork_refuse();
    }
    if (vote.status == RMH_OK && !symmetric->group.broken) {
        vote.status = endpoints_flush(&symmetric->endpoints);
    }
    return group_vote(&symmetric->group, vote);
}

/* collective.c. Collective. Adds a segment of at least `bytes` to the collective part. */
rmh_status_t symmetric_grow(rmh_symmetric_t *symmetric, size_t bytes);

/* slice.c. Opening is collective. Disconnecting destroys what depends on the endpoints. */
rmh_status_t slice_open(rmh_symmetric_t *symmetric, size_t max_loans);
void slice_disconnect(rmh_symmetric_t *symmetric);

#endif
