#include "endpoint.h"

ucp_worker_h worker_open(ucp_context_h context)
{
    ucp_worker_h worker;
    require_ucx(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), "create a worker");
    return worker;
}

ucs_status_t endpoint_connect(ucp_worker_h worker, const void *address, ucp_ep_h *endpoint)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    return ucp_ep_create(worker, &params, endpoint);
}

/* The request that failed carries the same status. */
static void ignore_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)argument;
    (void)endpoint;
    (void)status;
}

ucp_ep_h endpoint_between(ucp_worker_h worker, ucp_worker_h target, ucp_err_handling_mode_t mode)
{
    ucp_address_t *address;
    size_t length;
    require_ucx(ucp_worker_get_address(target, &address, &length), "give an address");
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    if (mode != UCP_ERR_HANDLING_MODE_NONE) {
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        params.err_mode = mode;
        params.err_handler.cb = ignore_error;
    }
    ucp_ep_h endpoint;
    require_ucx(ucp_ep_create(worker, &params, &endpoint), "connect");
    ucp_worker_release_address(target, address);
    return endpoint;
}

bool request_pending(ucs_status_ptr_t request)
{
    return UCS_PTR_IS_PTR(request) && ucp_request_check_status(request) == UCS_INPROGRESS;
}

ucs_status_t request_end(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }
    ucs_status_t status = ucp_request_check_status(request);
    ucp_request_free(request);
    return status;
}

ucs_status_t request_finish(ucs_status_ptr_t request, ucp_worker_h worker, ucp_worker_h target)
{
    while (request_pending(request)) {
        ucp_worker_progress(worker);
        ucp_worker_progress(target);
    }
    return request_end(request);
}
