#include "peer.h"

#include "support/fixture.h"

static ucp_worker_h open_worker(ucp_context_h context)
{
    ucp_worker_h worker;
    assert_int_equal(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), UCS_OK);
    return worker;
}

static ucs_status_t finish(struct peer *peer, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }
    while (ucp_request_check_status(request) == UCS_INPROGRESS) {
        ucp_worker_progress(peer->worker);
        ucp_worker_progress(peer->owner);
    }
    ucs_status_t status = ucp_request_check_status(request);
    ucp_request_free(request);
    return status;
}

/* The request that failed carries the same status. */
static void ignore_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)argument;
    (void)endpoint;
    (void)status;
}

void peer_open(struct peer *peer, const rmh_heap_t *heap)
{
    peer->context = ucx_context_open(false);
    peer->worker = open_worker(peer->context);
    peer->owner = open_worker(rmh_heap_ucp_context(heap));
    ucp_address_t *address;
    size_t length;
    assert_int_equal(ucp_worker_get_address(peer->owner, &address, &length), UCS_OK);
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {.cb = ignore_error},
    };
    assert_int_equal(ucp_ep_create(peer->worker, &params, &peer->endpoint), UCS_OK);
    ucp_worker_release_address(peer->owner, address);
}

void peer_close(struct peer *peer)
{
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    finish(peer, ucp_ep_close_nbx(peer->endpoint, &force));
    ucp_worker_destroy(peer->worker);
    ucp_worker_destroy(peer->owner);
    ucp_cleanup(peer->context);
}

ucp_rkey_h peer_unpack(struct peer *peer, const rmh_region_t *region)
{
    ucp_rkey_h key;
    assert_int_equal(ucp_ep_rkey_unpack(peer->endpoint, region->rkey, &key), UCS_OK);
    return key;
}

ucs_status_t peer_put(struct peer *peer, uint64_t word, void *address, ucp_rkey_h key)
{
    const ucp_request_param_t defaults = {0};
    ucs_status_t status = finish(
        peer, ucp_put_nbx(peer->endpoint, &word, sizeof word, (uintptr_t)address, key, &defaults));
    return status == UCS_OK ? finish(peer, ucp_ep_flush_nbx(peer->endpoint, &defaults)) : status;
}
