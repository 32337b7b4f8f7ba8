/*
 * The peer of the two-process tests: obeys each order on its standard input, and answers there.
 */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "link.h"
#include "support/fixture.h"

struct puppet {
    rmh_heap_t *heap;
    struct link link;
    rmh_remote_t *remote;
};

static const ucp_request_param_t plain = {0};

static rmh_status_t apply(const struct puppet *puppet, struct message *order)
{
    unsigned char ack[RMH_ACK_BYTES] = {0};
    size_t news_length = order->length;
    order->length = 0;
    rmh_status_t status =
        rmh_remote_apply(puppet->remote, order->bytes, news_length, ack, &order->length);
    memcpy(order->bytes, ack, sizeof ack);
    return status;
}

static void put(const struct link *link, const struct message *order, uint64_t address,
                ucp_rkey_h rkey)
{
    link_await(link,
               ucp_put_nbx(link->endpoint, order->bytes, order->length, address, rkey, &plain));
    link_flush(link);
}

static uint64_t fetch_add(const struct link *link, const rmh_target_t *target, uint64_t addend)
{
    uint64_t before = 0;
    const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
        .datatype = ucp_dt_make_contig(sizeof addend),
        .reply_buffer = &before,
    };
    link_await(link, ucp_atomic_op_nbx(link->endpoint, UCP_ATOMIC_OP_ADD, &addend, 1,
                                       target->address, target->rkey, &param));
    return before;
}

static rmh_status_t transfer(const struct puppet *puppet, struct message *order)
{
    const struct link *link = &puppet->link;
    rmh_target_t target;
    rmh_status_t status =
        rmh_resolve(puppet->remote, &order->descriptor, order->offset, order->length, &target);
    if (status != RMH_OK) {
        return status;
    }
    require(order->verb == ORDER_RESOLVE || order->length <= sizeof order->bytes);
    switch (order->verb) {
    case ORDER_PUT:
        memset(order->bytes, (int)order->value, order->length);
        put(link, order, target.address, target.rkey);
        return RMH_OK;
    case ORDER_GET:
        link_await(link, ucp_get_nbx(link->endpoint, order->bytes, order->length, target.address,
                                     target.rkey, &plain));
        return RMH_OK;
    case ORDER_ADD:
        order->value = fetch_add(link, &target, order->value);
        return RMH_OK;
    case ORDER_STORE:
        if (!target.pointer) {
            return RMH_ERR_UNSUPPORTED;
        }
        memset(target.pointer, (int)order->value, order->length);
        return RMH_OK;
    default:
        order->value = target.address;
        order->length = target.length;
        return RMH_OK;
    }
}

static rmh_status_t free_block(const struct puppet *puppet, const struct message *order)
{
    rmh_status_t status;
    while ((status = rmh_remote_free(puppet->remote, &order->descriptor)) == RMH_ERR_AGAIN) {
        link_progress(&puppet->link);
    }
    link_flush(&puppet->link);
    return status;
}

static rmh_status_t scribble(const struct link *link, const struct message *order)
{
    ucp_rkey_h rkey;
    require(ucp_ep_rkey_unpack(link->endpoint, order->key, &rkey) == UCS_OK);
    put(link, order, order->value, rkey);
    ucp_rkey_destroy(rkey);
    return RMH_OK;
}

static rmh_status_t offer(const struct puppet *puppet, struct message *order)
{
    rmh_block_t block;
    require(rmh_alloc_block(puppet->heap, order->length, 0, 0, &block) == RMH_OK);
    require(block.region->rkey_length <= sizeof order->key);
    memset(block.address, (int)order->value, order->length);
    memcpy(order->key, block.region->rkey, block.region->rkey_length);
    order->value = (uintptr_t)block.address;
    return RMH_OK;
}

static rmh_status_t obey(const struct puppet *puppet, struct message *order)
{
    switch (order->verb) {
    case ORDER_APPLY:
        return apply(puppet, order);
    case ORDER_FREE:
        return free_block(puppet, order);
    case ORDER_SCRIBBLE:
        return scribble(&puppet->link, order);
    case ORDER_OFFER:
        return offer(puppet, order);
    default:
        return transfer(puppet, order);
    }
}

int main(void)
{
    /* A test that fails must not leave it behind, even stopped. */
    require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);

    struct puppet puppet;
    struct link *link = &puppet.link;
    require(rmh_heap_create(&CONFIG(.flags = RMH_IGNORE_ENV, .max_bytes = 4 * MIB), &puppet.heap) ==
            RMH_OK);
    link_open(link, STDIN_FILENO, rmh_heap_ucp_context(puppet.heap));
    require(rmh_remote_create(link->worker, link->endpoint, &puppet.remote) == RMH_OK);

    struct message order;
    for (link_receive(link, &order); order.verb != ORDER_QUIT; link_receive(link, &order)) {
        order.status = obey(&puppet, &order);
        link_send(link, &order);
    }
    rmh_remote_destroy(puppet.remote);
    link_close(link);
    return rmh_heap_destroy(puppet.heap, RMH_FORCE) == RMH_OK ? 0 : 1;
}
