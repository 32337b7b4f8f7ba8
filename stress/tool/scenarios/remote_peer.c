/*
 * The other process of the remote scenario. It uses plain UCX, and knows nothing of the heap.
 *
 * A batch is a uint64_t count, 0 for the last, and that many orders, each followed by its key. Once
 * it is answered, the puts have arrived and the peer holds no key, so the owner may free and trim.
 */
#include "remote_order.h"

#include <stdlib.h>

static void serve_order(const struct link *link, uint64_t *span)
{
    struct order order;
    link_receive(link, &order, sizeof order);
    void *packed = link_receive_bytes(link, order.key_length);
    ucp_rkey_h key;
    require_ucx(ucp_ep_rkey_unpack(link->endpoint, packed, &key), "unpack a region's key");
    free(packed);

    order_carry_out(link, &order, key, span);
    ucp_rkey_destroy(key);
}

static void serve_batches(const struct link *link, uint64_t *span)
{
    for (;;) {
        uint64_t count;
        link_receive(link, &count, sizeof count);
        if (count == 0) {
            return;
        }
        for (uint64_t i = 0; i < count; i++) {
            serve_order(link, span);
        }
        link_answer(link);
    }
}

int remote_peer_main(int channel)
{
    struct link link = {.channel = channel};
    link_join(&link);

    uint64_t *span = must_calloc(SPAN_WORDS, sizeof *span);
    serve_batches(&link, span);
    free(span);
    link_leave(&link);
    return EXIT_SUCCESS;
}
