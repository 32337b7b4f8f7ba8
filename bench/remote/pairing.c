#include "pairing.h"
#include "harness/fail.h"
#include "harness/status.h"

#include <stdlib.h>

static const ucp_request_param_t defaults;

void require_ucx(ucs_status_t status, const char *action)
{
    if (status != UCS_OK) {
        fail("UCX could not %s: %s", action, ucs_status_string(status));
    }
}

void pairing_progress(const pairing_t *pairing)
{
    ucp_worker_progress(pairing->worker);
    ucp_worker_progress(pairing->owner_worker);
}

static void finish(const pairing_t *pairing, ucs_status_ptr_t request, const char *action)
{
    require_ucx(request_finish(request, pairing->worker, pairing->owner_worker), action);
}

void pairing_flush(const pairing_t *pairing)
{
    finish(pairing, ucp_ep_flush_nbx(pairing->endpoint, &defaults), "flush");
}

static void connect_peer(pairing_t *pairing)
{
    const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                   .features = UCP_FEATURE_RMA};
    require_ucx(ucp_init(&features, NULL, &pairing->context), "open a context");
    pairing->worker = worker_open(pairing->context);
    pairing->owner_worker = worker_open(rmh_heap_ucp_context(pairing->heap));
    pairing->endpoint =
        endpoint_between(pairing->worker, pairing->owner_worker, UCP_ERR_HANDLING_MODE_NONE);
    pairing_flush(pairing);
}

void pairing_open(pairing_t *pairing, size_t pool_bytes, size_t max_loans)
{
    setenv("UCX_NET_DEVICES", "lo", 0);
    const rmh_config_t config = {
        .struct_size = sizeof config, .max_pool_bytes = pool_bytes, .flags = RMH_IGNORE_ENV};
    require_ok(rmh_heap_create(&config, &pairing->heap));
    connect_peer(pairing);
    require_ok(rmh_peer_add(pairing->heap, max_loans, &pairing->peer));
    require_ok(rmh_remote_create(pairing->worker, pairing->endpoint, &pairing->remote));
}

void pairing_tell_news(const pairing_t *pairing)
{
    for (;;) {
        unsigned char news[RMH_NEWS_BYTES];
        unsigned char ack[RMH_ACK_BYTES];
        size_t length;
        size_t ack_length;
        require_ok(rmh_peer_news(pairing->peer, news, sizeof news, &length));
        if (length == 0) {
            return;
        }
        require_ok(rmh_remote_apply(pairing->remote, news, length, ack, &ack_length));
        if (ack_length != 0) {
            require_ok(rmh_peer_acknowledge(pairing->peer, ack, ack_length));
        }
    }
}

rmh_stats_t pairing_stats(const pairing_t *pairing)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    require_ok(rmh_heap_stats(pairing->heap, &stats));
    return stats;
}

void pairing_close(const pairing_t *pairing, size_t live_blocks)
{
    rmh_remote_destroy(pairing->remote);
    finish(pairing, ucp_ep_close_nbx(pairing->endpoint, &defaults), "disconnect");
    ucp_worker_destroy(pairing->worker);
    ucp_cleanup(pairing->context);
    ucp_worker_destroy(pairing->owner_worker);
    rmh_peer_drop(pairing->peer);
    size_t left = pairing_stats(pairing).live_blocks;
    if (left != live_blocks) {
        fail("rmaheap has %zu live blocks instead of %zu", left, live_blocks);
    }
    require_ok(rmh_heap_destroy(pairing->heap, RMH_FORCE));
}
