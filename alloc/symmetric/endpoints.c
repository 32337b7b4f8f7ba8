#include "alloc/symmetric/endpoints.h"

#include "alloc/backends/ucx/request.h"
#include "alloc/base/error.h"

#include <stdlib.h>
#include <ucp/api/ucp.h>

static rmh_status_t check(ucs_status_t status, const char *action)
{
    if (status == UCS_OK) {
        return RMH_OK;
    }
    return fail(status == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_UNSUPPORTED,
                "cannot {text} ({text}): check UCX_TLS and UCX_NET_DEVICES on every rank", action,
                ucs_status_string(status));
}

static rmh_status_t connect_all(struct endpoints *endpoints, const struct group *group,
                                struct messages addresses)
{
    rmh_status_t status = RMH_OK;
    endpoints->endpoints = group_table(group, sizeof(ucp_ep_h), &status);
    for (int rank = 0; rank < group->ranks && status == RMH_OK; rank++) {
        ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  .address = message_from(addresses, rank)};
        status = check(ucp_ep_create(endpoints->worker, &params, &endpoints->endpoints[rank]),
                       "connect to a rank");
    }
    return status;
}

rmh_status_t endpoints_open(struct endpoints *endpoints, struct group *group,
                            struct ucp_context *context)
{
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_address_t *address = NULL;
    size_t length = 0;
    rmh_status_t status =
        check(ucp_worker_create(context, &params, &endpoints->worker), "create a worker");
    if (status == RMH_OK) {
        group->worker = endpoints->worker;
        status = check(ucp_worker_get_address(endpoints->worker, &address, &length),
                       "get the worker's address");
    }
    struct messages addresses;
    status = group_exchange(group, status, address, length, &addresses);
    if (status == RMH_OK) {
        status = group_agree(group, connect_all(endpoints, group, addresses));
    }
    free(addresses.bytes);
    if (address) {
        ucp_worker_release_address(endpoints->worker, address);
    }
    return status;
}

rmh_status_t endpoints_flush(const struct endpoints *endpoints)
{
    const ucp_request_param_t defaults = {0};
    return check(ucx_finish(endpoints->worker, ucp_worker_flush_nbx(endpoints->worker, &defaults)),
                 "complete this rank's transfers");
}

void endpoints_close(struct endpoints *endpoints, struct group *group)
{
    /* Closing an endpoint waits for its rank, which in a broken group may be gone. */
    const ucp_request_param_t defaults = {0};
    for (int rank = 0; rank < group->ranks && endpoints->endpoints && !group->broken; rank++) {
        if (endpoints->endpoints[rank]) {
            ucx_finish(endpoints->worker, ucp_ep_close_nbx(endpoints->endpoints[rank], &defaults));
        }
    }
    group_agree(group, RMH_OK); /* until now, others may have needed this worker */
    group->worker = NULL;
    if (endpoints->worker) {
        ucp_worker_destroy(endpoints->worker);
    }
    free(endpoints->endpoints);
}
