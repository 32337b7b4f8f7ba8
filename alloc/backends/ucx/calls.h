/*
 * The library's calls into UCX. The library loads UCX on demand and does not link it, since UCX
 * patches munmap and takes signals as it loads. Each UCX function in use has a hidden namesake in
 * calls.c, which forwards to the first definition in the process. Any other fails to link.
 *
 * A UCX that the process already has is used as it is. Otherwise UCX is loaded without its memory
 * events, so it patches nothing and keeps no registration cache. Of two libraries that patch munmap
 * only the later one hears of an unmap, and the other's cache then sends writes to old pages.
 */
#ifndef ALLOC_UCX_CALLS_H
#define ALLOC_UCX_CALLS_H

#include "alloc/memory/pages.h"

#include <rmaheap.h>
#include <sched.h>
#include <ucp/api/ucp.h>

/*
 * Loads UCX and finds every function. It must succeed before any UCX call, unless the caller has
 * given an object of UCX's, which shows that UCX is loaded.
 */
rmh_status_t ucx_calls_open(void);

/* Whether UCX is loaded, with its memory events on. */
bool ucx_has_events(void);

/*
 * UCS_MEMORY_TYPE_RDMA. Before UCX 1.16 this number means "unknown". Between versions each type
 * keeps its number, but UCS_MEMORY_TYPE_UNKNOWN and _LAST move, so the library uses neither.
 */
#define NIC_MEMORY 5

/* Asks the UCX that is running, which need not be the one that the library was built with. */
static inline bool ucx_is_at_least(unsigned major, unsigned minor)
{
    unsigned running_major, running_minor, release;
    ucp_get_version(&running_major, &running_minor, &release);
    return running_major != major ? running_major > major : running_minor >= minor;
}

/* Waits for what a non-blocking call returned, and frees it. No other thread may use `worker`. */
static inline ucs_status_t ucx_finish(ucp_worker_h worker, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        if (!ucp_worker_progress(worker)) {
            sched_yield();
        }
    }
    ucp_request_free(request);
    return status;
}

/*
 * Returns a peer's memory as mapped into this process, or NULL unless the CPU can use it. UCX maps
 * a peer's GPU memory too, and does not tell a key's memory type, so this makes a system call.
 */
static inline void *ucx_cpu_pointer(struct ucp_rkey *rkey, uint64_t address)
{
    void *pointer;
    return ucp_rkey_ptr(rkey, address, &pointer) == UCS_OK && cpu_can_read(pointer) ? pointer
                                                                                    : NULL;
}

#endif
