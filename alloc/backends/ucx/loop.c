/*
 * Writes to a block through a UCX endpoint that leads back to its own worker. Each call has a
 * worker to itself, so calls share nothing and need no lock.
 */
#include "alloc/backends/ucx/bytes.h"
#include "alloc/backends/ucx/calls.h"
#include "atomics/sync.h"

static const ucp_request_param_t plain;

static ucs_status_t connect_to_itself(ucp_worker_h worker, ucp_ep_h *endpoint)
{
    ucp_address_t *address;
    size_t length;
    ucs_status_t status = ucp_worker_get_address(worker, &address, &length);
    if (status == UCS_OK) {
        ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                  .address = address};
        status = ucp_ep_create(worker, &params, endpoint);
        ucp_worker_release_address(worker, address);
    }
    return status;
}

static ucs_status_t put(ucp_worker_h worker, ucp_ep_h endpoint, const rmh_block_t *to,
                        const char *from, size_t length)
{
    expects(length <= to->size);
    static char zeros[64 << 10];
    ucp_rkey_h key;
    ucs_status_t status = ucp_ep_rkey_unpack(endpoint, to->region->rkey, &key);
    if (status != UCS_OK) {
        return status;
    }
    size_t step = from ? length : sizeof zeros;
    for (size_t done = 0; done < length && status == UCS_OK; done += step) {
        status = ucx_finish(worker, ucp_put_nbx(endpoint, from ? from : zeros,
                                                min_size(step, length - done),
                                                (uintptr_t)to->address + done, key, &plain));
    }
    ucs_status_t flushed = ucx_finish(worker, ucp_ep_flush_nbx(endpoint, &plain));
    ucp_rkey_destroy(key);
    return status == UCS_OK ? flushed : status;
}

ucs_status_t ucx_loop_write(ucp_context_h context, const rmh_block_t *to, const void *from,
                            size_t length)
{
    if (!to->region->rkey) {
        return UCS_ERR_INVALID_PARAM;
    }
    int cancel_state = sync_cancel_disable();
    ucp_worker_h worker;
    ucp_ep_h endpoint;
    ucs_status_t status = ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker);
    if (status == UCS_OK) {
        status = connect_to_itself(worker, &endpoint);
        if (status == UCS_OK) {
            status = put(worker, endpoint, to, from, length);
            ucx_finish(worker, ucp_ep_close_nbx(endpoint, &plain));
        }
        ucp_worker_destroy(worker);
    }
    sync_cancel_restore(cancel_state);
    return status;
}
