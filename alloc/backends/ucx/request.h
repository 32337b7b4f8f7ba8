/* Waiting for a UCX request on a worker that no other thread is using. */
#ifndef ALLOC_UCX_REQUEST_H
#define ALLOC_UCX_REQUEST_H

#include <sched.h>
#include <ucp/api/ucp.h>

/* Takes whatever a non-blocking call returned, and frees it if it is a request. */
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

#endif
