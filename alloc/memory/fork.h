/*
 * Fork: what keeps a child's writes and calls away from its parent's memory and registrations.
 *
 * Whatever holds regions is watched. In a child, before fork() returns, its function puts private
 * memory at their addresses and cuts it off from their provider. Nothing is copied.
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
 * For a child: maps zeros over the region. One that the library has not mapped, so that `is_ours`
 * is false, stays as it is if all of it is the child's private copy.
 */
void fork_replace(const rmh_region_t *region, bool is_ours);

/* For a child: from now on these refuse every new region, and leave the old ones registered. */
void fork_disown(rmh_provider_t *provider);
void fork_disown_registration(rmh_registration_t *registration);

/* Records that a child has asked an inherited heap for what only the parent can do. */
rmh_status_t fork_refuse(void);

#endif
