/*
 * The library's calls into UCX. Each UCX function that it uses has a hidden namesake here, which
 * forwards to the first definition in the process. A function that the table lacks fails to link.
 */
#ifndef ALLOC_UCX_CALLS_H
#define ALLOC_UCX_CALLS_H

#include <rmaheap.h>

/*
 * Loads UCX and finds every function. It must succeed before any UCX call, unless the caller has
 * given an object of UCX's, which shows that UCX is loaded.
 */
rmh_status_t ucx_calls_open(void);

#endif
