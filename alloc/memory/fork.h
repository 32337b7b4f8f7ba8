/*
 * Fork: what keeps a child's writes and calls away from its parent's memory and registrations.
 *
 * Each holder of regions has a watch. In a child, before fork() returns, the watch's function maps
 * private memory over those regions and disowns their provider. Nothing is copied.
 */
#ifndef ALLOC_FORK_H
#define ALLOC_FORK_H

#include <rmaheap.h>
#include <stdbool.h>

struct fork_watch {
    void (*in_child)(void *holder); /* may take no lock, since the parent's threads may have any */
    void *holder;
    struct fork_watch *next; /* these two are under sync_lock() */
    struct fork_watch **link;
};

/* Both take sync_lock(). Unwatch before a region goes; a zeroed watch may be unwatched too. */
void fork_watch(struct fork_watch *watch, void (*in_child)(void *), void *holder);
void fork_unwatch(struct fork_watch *watch);

/* Leaves a mapping out of every child, so that fork() neither copies nor write-protects it. */
void fork_withhold(const rmh_region_t *region);

/*
 * In a child, maps zeros over the region. `is_ours` says that the library mapped it. Any other
 * region is left alone if it is all private memory, since the child then has its own copy.
 */
void fork_replace(const rmh_region_t *region, bool is_ours);

/* For a child: from now on these refuse every new region, and leave the old ones registered. */
void fork_disown(rmh_provider_t *provider);
void fork_disown_registration(rmh_registration_t *registration);

/* Records that a child has asked an inherited heap for what only the parent can do. */
rmh_status_t fork_refuse(void);

#endif
