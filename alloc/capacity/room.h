/*
 * Room: the memory that one evicting call gathers for a window. It has the window's holes and free
 * slab blocks in hand, and a claim (blocks/claim.h) on each live block.
 *
 * To other threads all of that counts as allocated, so it needs no in-flight section, and nobody
 * waits for a callback.
 */
#ifndef ALLOC_ROOM_H
#define ALLOC_ROOM_H

#include "alloc/capacity/search.h"

/* A victim while `claim` is set. Otherwise some blocks of a slab, or pages, or nothing. */
struct part {
    atom_u64 *claim;
    rmh_victim_t victim;
    uint64_t bits;  /* of the slab that starts with the run */
    struct cut cut; /* its run is empty if the part is nothing */
};

enum {
    FIRST_PARTS = 16
};

/* The parts are in the order of their addresses. */
struct room {
    struct part *parts;
    size_t count, capacity;
    struct part first_parts[FIRST_PARTS];
};

void room_init(struct room *room);
void room_destroy(struct room *room);

/* Fills an empty room from the search's window. False if that is no longer as it was found. */
bool room_gather(struct room *room, struct search *search, struct op *op);

/* Ends a part's claim. Returns whether the victim was freed, and so is in hand. */
bool room_catch(struct map *map, struct part *part);

/* Empties the room. With a `batch` it takes the request's block, and says whether it could. */
bool room_release(struct room *room, const struct search *search, struct batch *batch,
                  struct op *op);

#endif
