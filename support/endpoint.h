/*
 * UCX workers and endpoints, and the requests that run on them.
 *
 * A call that returns no status hands its failures to require_ucx().
 */
#ifndef SUPPORT_ENDPOINT_H
#define SUPPORT_ENDPOINT_H

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* Each program defines it, to end in its own way unless `status` is UCS_OK. */
void require_ucx(ucs_status_t status, const char *action);

ucp_worker_h worker_open(ucp_context_h context);

/* To the worker of another process, whose `address` it has sent. */
ucs_status_t endpoint_connect(ucp_worker_h worker, const void *address, ucp_ep_h *endpoint);

/* To a worker of this process. Under UCP_ERR_HANDLING_MODE_PEER an error only fails requests. */
ucp_ep_h endpoint_between(ucp_worker_h worker, ucp_worker_h target, ucp_err_handling_mode_t mode);

/* These take whatever a ucp_*_nbx call returned. request_end() frees it once it is not pending. */
bool request_pending(ucs_status_ptr_t request);
ucs_status_t request_end(ucs_status_ptr_t request);

/* Progresses both ends of an endpoint_between() for as long as it is pending, and ends it. */
ucs_status_t request_finish(ucs_status_ptr_t request, ucp_worker_h worker, ucp_worker_h target);

#endif
