/* The other process of the remote scenario. It uses plain UCX, and knows nothing of the heap. */
#include "remote_link.h"

#include <stdlib.h>

static const ucp_request_param_t defaults;

static ucp_context_h open_context(bool tcp_only)
{
    ucp_config_t *config;
    require_ucx(ucp_config_read(NULL, NULL, &config), "read its settings");
    if (!getenv("UCX_NET_DEVICES")) {
        require_ucx(ucp_config_modify(config, "NET_DEVICES", "lo"), "keep to loopback");
    }
    if (tcp_only) {
        require_ucx(ucp_config_modify(config, "TLS", "tcp"), "keep to TCP");
    }
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_RMA};
    ucp_context_h context;
    require_ucx(ucp_init(&params, config, &context), "open the peer's context");
    ucp_config_release(config);
    return context;
}

/* The caller frees the result. */
static void *receive_bytes(const struct link *link, size_t length)
{
    void *bytes = must_calloc(length, 1);
    link_receive(link, bytes, length);
    return bytes;
}

static ucp_ep_h connect_to_owner(const struct link *link, size_t address_length)
{
    ucp_address_t *address = receive_bytes(link, address_length);
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                    .address = address};
    ucp_ep_h endpoint;
    require_ucx(ucp_ep_create(link->worker, &params, &endpoint), "connect to the owner");
    free(address);
    return endpoint;
}

static void finish(const struct link *link, ucs_status_ptr_t request, const char *action)
{
    if (!UCS_PTR_IS_PTR(request)) {
        require_ucx(UCS_PTR_STATUS(request), action);
        return;
    }
    while (ucp_request_check_status(request) == UCS_INPROGRESS) {
        link_progress(link);
    }
    require_ucx(ucp_request_check_status(request), action);
    ucp_request_free(request);
}

static void carry_out_order(const struct link *link, ucp_ep_h endpoint, uint64_t *span)
{
    struct order order;
    link_receive(link, &order, sizeof order);
    void *packed = receive_bytes(link, order.key_length);
    ucp_rkey_h key;
    require_ucx(ucp_ep_rkey_unpack(endpoint, packed, &key), "unpack a region's key");
    free(packed);

    size_t length = order.words * sizeof *span;
    finish(link, ucp_get_nbx(endpoint, span, length, order.address, key, &defaults), "get");
    pattern_check(span, 0, order.words, order.owner_seed, &order, "a get read wrong data");

    pattern_write(span, order.put_first, order.put_words, order.peer_seed);
    uint64_t target = order.address + order.put_first * sizeof *span;
    length = order.put_words * sizeof *span;
    finish(link, ucp_put_nbx(endpoint, span + order.put_first, length, target, key, &defaults),
           "put");
    finish(link, ucp_ep_flush_nbx(endpoint, &defaults), "flush");
    ucp_rkey_destroy(key);
}

static void serve_batches(const struct link *link, ucp_ep_h endpoint, uint64_t *span)
{
    for (;;) {
        uint64_t count;
        link_receive(link, &count, sizeof count);
        if (count == 0) {
            return;
        }
        for (uint64_t i = 0; i < count; i++) {
            carry_out_order(link, endpoint, span);
        }
        link_send(link, "", 1);
    }
}

int remote_peer_main(int channel)
{
    struct link link = {.channel = channel};
    struct greeting greeting;
    link_receive(&link, &greeting, sizeof greeting);
    ucp_context_h context = open_context(greeting.tcp_only);
    link_start_worker(&link, context);
    ucp_ep_h endpoint = connect_to_owner(&link, greeting.address_length);
    finish(&link, ucp_ep_flush_nbx(endpoint, &defaults), "connect to the owner");
    link_send(&link, "", 1);

    uint64_t *span = must_calloc(SPAN_WORDS, sizeof *span);
    serve_batches(&link, endpoint, span);

    finish(&link, ucp_ep_close_nbx(endpoint, &defaults), "disconnect");
    ucp_worker_destroy(link.worker);
    ucp_cleanup(context);
    free(span);
    link_send(&link, "", 1);
    return EXIT_SUCCESS;
}
