/* Writes a peer's frees through an endpoint, never ahead of what has completed on it. */
#include "rmaheap_fabric.h"

#include "abi.h"

#include <rdma/fi_rma.h>

#include <stdlib.h>

#include "atomics/sync.h"

struct path {
    struct fid_ep *endpoint;
    fi_addr_t owner;
    bool fenced;
};

/* msg_order orders only the headers. The bytes land in order up to max_order_waw_size. */
static bool keeps_order(const struct fi_info *info)
{
    uint64_t order = info->tx_attr->msg_order & info->rx_attr->msg_order;
    bool has_atomics = (info->caps | info->tx_attr->caps) & FI_ATOMIC;
    return (order & FI_ORDER_WAW || (order & FI_ORDER_RMA_WAW && !has_atomics)) &&
           info->ep_attr->max_order_waw_size >= info->ep_attr->max_msg_size;
}

/* A fenced write must need no context and no registered buffer: its completion goes to the caller,
 * so the library could never tell when to reuse them. */
static bool can_fence(const struct fi_info *info)
{
    return info->caps & FI_FENCE && !(info->domain_attr->mr_mode & FI_MR_LOCAL) &&
           !((info->mode | info->tx_attr->mode) & (FI_CONTEXT | FI_CONTEXT2 | ABI_LOCAL_MR));
}

/* Caps that name no direction have all of them. */
static bool can_write(const struct fi_info *info)
{
    uint64_t directions = info->caps & (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE);
    return info->caps & FI_RMA && (directions == 0 || directions & FI_WRITE);
}

/* An endpoint that has no limit of its own for writes has that of tx_attr. */
static size_t longest_injected_write(struct fid_ep *endpoint, const struct fi_info *info)
{
    size_t limit;
    int result = fi_getopt(&endpoint->fid, FI_OPT_ENDPOINT, ABI_OPT_INJECT_RMA_SIZE, &limit,
                           &(size_t){sizeof limit});
    return result == 0 ? limit : info->tx_attr->inject_size;
}

static ssize_t write_fenced(const struct path *path, uint64_t address, uint64_t key, uint64_t word)
{
    expects(path->fenced);
    struct fi_msg_rma message = {
        .msg_iov = &(struct iovec){&word, sizeof word},
        .desc = &(void *){NULL},
        .iov_count = 1,
        .addr = path->owner,
        .rma_iov = &(struct fi_rma_iov){address, sizeof word, key},
        .rma_iov_count = 1,
    };
    return fi_writemsg(path->endpoint, &message, FI_FENCE | FI_INJECT);
}

static rmh_status_t write_word(void *context, uint64_t address, uint64_t key, uint64_t word)
{
    const struct path *path = context;
    ssize_t result = path->fenced ? write_fenced(path, address, key, word)
                                  : fi_inject_write(path->endpoint, &word, sizeof word, path->owner,
                                                    address, key);
    if (result == -FI_EAGAIN) {
        return rmh_fail(RMH_ERR_AGAIN,
                        "the endpoint is full or connecting; read its completion queue and repeat",
                        0);
    }
    return result == 0 ? RMH_OK
                       : fabric_fail(RMH_ERR_IO,
                                     "the endpoint refused the write; check that it is enabled and "
                                     "that the owner is there",
                                     (int)result);
}

rmh_status_t rmh_fabric_remote_create(struct fid_ep *endpoint, const struct fi_info *info,
                                      fi_addr_t owner, size_t registration, rmh_remote_t **remote)
{
    if (remote) {
        *remote = NULL;
    }
    if (!endpoint || !info || !info->tx_attr || !info->rx_attr || !info->ep_attr ||
        !info->domain_attr || !remote) {
        return rmh_fail(
            RMH_ERR_INVALID,
            "rmh_fabric_remote_create needs an endpoint, the fi_info that it was opened "
            "with, and a place for the table",
            0);
    }
    if (!can_write(info)) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "the endpoint cannot write a free; ask for FI_RMA with FI_WRITE", 0);
    }
    if (longest_injected_write(endpoint, info) < sizeof(uint64_t)) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "the endpoint cannot inject a write of 8 bytes; ask for an inject_size of "
                        "8, and on EFA for the fabric \"efa\" instead of \"efa-direct\"",
                        0);
    }
    bool completes_on_delivery =
        info->tx_attr->op_flags & (FI_DELIVERY_COMPLETE | FI_COMMIT_COMPLETE);
    bool fenced = !keeps_order(info) && !completes_on_delivery;
    if (fenced && !can_fence(info)) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "a free could overtake the endpoint's writes; ask for FI_ORDER_WAW in both "
                        "msg_order fields, or for FI_DELIVERY_COMPLETE in tx_attr->op_flags",
                        0);
    }
    struct path *path = malloc(sizeof *path);
    if (!path) {
        return rmh_fail(RMH_ERR_NO_MEMORY, "cannot allocate the table's transport", ENOMEM);
    }
    *path = (struct path){endpoint, owner, fenced};
    rmh_transport_t transport = {
        .struct_size = sizeof transport,
        .context = path,
        .registration = registration,
        .kind = RMH_KIND_FABRIC,
        .write = write_word,
        .close = free,
    };
    rmh_status_t status = rmh_remote_create_on(&transport, remote);
    if (status != RMH_OK) {
        free(path);
    }
    return status;
}
