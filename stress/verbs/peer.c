#include "peer.h"

#include "support/endpoint.h"
#include "support/fixture.h"

static ucs_status_t finish(struct peer *peer, ucs_status_ptr_t request)
{
    return request_finish(request, peer->worker, peer->owner);
}

void peer_open(struct peer *peer, const rmh_heap_t *heap)
{
    peer->context = ucx_context_open(false);
    peer->worker = worker_open(peer->context);
    peer->owner = worker_open(rmh_heap_ucp_context(heap));
    peer->endpoint = endpoint_between(peer->worker, peer->owner, UCP_ERR_HANDLING_MODE_PEER);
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
