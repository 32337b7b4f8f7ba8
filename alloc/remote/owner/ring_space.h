/*
 * Ring space: the addresses at which this process keeps peers' rings.
 *
 * Over TCP, a dropped peer's free lands at its ring's address whenever it arrives, also after the
 * heap has gone. So the space belongs to the process and is never unmapped, and each ring is cut
 * from addresses that no ring has had. What lies between the live rings is writable memory that
 * nobody reads. Each such gap is one mapping, and is emptied as rings are given back.
 *
 * The space stops growing at a terabyte, or at a share of what the system's limits leave. Cutting
 * then starts again from the beginning, so a late free can still reach nothing but a ring.
 */
#ifndef ALLOC_RING_SPACE_H
#define ALLOC_RING_SPACE_H

#include <stdbool.h>
#include <stddef.h>

/* A ring's pages, with a spare one on each side. It must not move while it is in the space. */
struct ring_cut {
    char *start;
    char *end;
    bool ends_range; /* no gap follows it */
    bool secluded;   /* it lies far below where the kernel puts other mappings */
    struct ring_cut *next;
    struct ring_cut *previous;
};

/* `length` writable bytes, in whole pages, or NULL. They never start on a huge page's boundary. */
void *ring_space_cut(struct ring_cut *cut, size_t length);

/* Discards whatever is mapped there. The addresses stay writable throughout. */
void ring_space_give_back(struct ring_cut *cut);

/*
 * UCX unmaps the memory that it has allocated, which leaves a hole until the cut is given back.
 * While a cut is guarded, a write to such a hole succeeds, and no other mapping is put there.
 */
bool ring_space_can_guard(const struct ring_cut *cut);
void ring_space_guard(const struct ring_cut *cut);
void ring_space_unguard(const struct ring_cut *cut);

#endif
