/*
 * Loading UCX. The library does not link it, since UCX patches munmap and takes signals as it
 * loads.
 *
 * A UCX that the process already has is used as it is. Otherwise UCX is loaded without its memory
 * events, so it patches nothing and keeps no registration cache. Of two libraries that patch munmap
 * only the later one hears of an unmap, and the other's cache then sends writes to old pages.
 */
#ifndef ALLOC_UCX_LOAD_H
#define ALLOC_UCX_LOAD_H

#include <rmaheap.h>
#include <stdbool.h>

/* Puts UCX's functions where dlsym(RTLD_DEFAULT) finds them. It may be repeated after a failure. */
rmh_status_t ucx_load(void);

/* Whether UCX is loaded, with its memory events on. */
bool ucx_has_events(void);

#endif
