#include "alloc/symmetric/group.h"

#include "alloc/backends/ucx/calls.h"
#include "alloc/base/error.h"
#include "atomics/sync.h"

#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

enum {
    VOTE_VERSION = 1,
    RANKS_MAX = 1 << 20,
    REASON_BYTES = 288,
};

_Static_assert(sizeof(struct vote) <= REASON_BYTES, "votes and reasons share a table");

void *group_table(const struct group *group, size_t item_bytes, rmh_status_t *status)
{
    expects(group->ranks > 0);
    void *table = calloc((size_t)group->ranks, item_bytes);
    if (!table) {
        *status =
            fail(RMH_ERR_NO_MEMORY, "cannot get {size} for each of {count} ranks: free memory",
                 item_bytes, group->ranks);
    }
    return table;
}

rmh_status_t group_open(struct group *group, const rmh_symmetric_config_t *config)
{
    if (!config->allgather) {
        return fail(RMH_ERR_INVALID, "a symmetric heap needs an allgather function: set one");
    }
    if (config->rank < 0 || config->rank >= config->ranks || config->ranks > RANKS_MAX) {
        error_print("cannot be rank %d of %d: ranks count from 0, and there are at most %d",
                    config->rank, config->ranks, RANKS_MAX);
        return RMH_ERR_INVALID;
    }
    *group = (struct group){.rank = config->rank,
                            .ranks = config->ranks,
                            .allgather = config->allgather,
                            .context = config->allgather_context};
    rmh_status_t status = RMH_OK;
    group->votes = group_table(group, REASON_BYTES, &status);
    return status;
}

void group_close(struct group *group)
{
    free(group->votes);
}

static rmh_status_t gather(struct group *group, const void *mine, void *all, size_t length)
{
    if (group->broken == RMH_OK) {
        group->broken = group->allgather(group->context, mine, all, length, group->worker);
    }
    if (group->broken != RMH_OK) {
        return fail(group->broken, "the allgather function has failed, so the ranks may be out of "
                                   "step: destroy the symmetric heap with RMH_FORCE");
    }
    return RMH_OK;
}

static rmh_status_t check_alike(const struct vote *first, const struct vote *other, int rank)
{
    if (other->version != first->version) {
        return fail(RMH_ERR_INVALID,
                    "ranks 0 and {count} differ in protocol version or byte order: run the same "
                    "rmaheap on both",
                    rank);
    }
    if (other->collective != first->collective) {
        return fail(RMH_ERR_INVALID,
                    "ranks 0 and {count} made different collective calls: make them in one order",
                    rank);
    }
    for (size_t i = 0; i < sizeof first->arguments / sizeof *first->arguments; i++) {
        if (other->arguments[i] != first->arguments[i]) {
            return fail(RMH_ERR_INVALID,
                        "ranks disagree on an argument: rank 0 gave {count} where rank {count} "
                        "gave {count}; pass the same on every rank",
                        first->arguments[i], rank, other->arguments[i]);
        }
    }
    return RMH_OK;
}

/* Makes one rank's failure every rank's. */
static rmh_status_t share_failure(struct group *group, int rank, const char *my_reason)
{
    expects(group->votes[rank].status != RMH_OK);
    rmh_status_t failure = (rmh_status_t)group->votes[rank].status;
    char *reasons = (char *)group->votes;
    rmh_status_t status = gather(group, my_reason, reasons, REASON_BYTES);
    if (status != RMH_OK) {
        return status;
    }
    error_print("rank %d: %.*s", rank, REASON_BYTES, reasons + (size_t)rank * REASON_BYTES);
    return failure;
}

rmh_status_t group_vote(struct group *group, struct vote vote)
{
    expects(group->votes);
    char reason[REASON_BYTES] = "";
    if (vote.status != RMH_OK) {
        snprintf(reason, sizeof reason, "%s", rmh_last_error());
    }
    vote.version = VOTE_VERSION;
    rmh_status_t status = gather(group, &vote, group->votes, sizeof vote);
    for (int rank = 1; rank < group->ranks && status == RMH_OK; rank++) {
        status = check_alike(&group->votes[0], &group->votes[rank], rank);
    }
    for (int rank = 0; rank < group->ranks && status == RMH_OK; rank++) {
        if (group->votes[rank].status != RMH_OK) {
            status = share_failure(group, rank, reason);
        }
    }
    return status;
}

rmh_status_t group_exchange(struct group *group, rmh_status_t status, const void *mine,
                            size_t length, struct messages *all)
{
    *all = (struct messages){.stride = sizeof(uint64_t)};
    status = group_vote(group, (struct vote){.status = status, .values = {length}});
    if (status != RMH_OK) {
        return status;
    }
    for (int rank = 0; rank < group->ranks; rank++) {
        all->stride = max_size(all->stride, round_up(group->votes[rank].values[0], 8));
    }
    all->bytes = group_table(group, all->stride, &status);
    char *padded = group_table(group, all->stride, &status);
    if (padded && length != 0) {
        memcpy(padded, mine, length);
    }
    status = group_vote(group, (struct vote){.status = status, .values = {length}});
    if (status == RMH_OK) {
        status = gather(group, padded, all->bytes, all->stride);
    }
    free(padded);
    return status;
}

static rmh_status_t check(ucs_status_t status, const char *action)
{
    if (status == UCS_OK) {
        return RMH_OK;
    }
    return fail(status == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_UNSUPPORTED,
                "cannot {text} ({text}): check UCX_TLS and UCX_NET_DEVICES on every rank", action,
                ucs_status_string(status));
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
        expects(endpoints->worker && !endpoints->endpoints);
        endpoints->endpoints = group_table(group, sizeof(ucp_ep_h), &status);
        for (int rank = 0; rank < group->ranks && status == RMH_OK; rank++) {
            ucp_ep_params_t to_rank = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                       .address = message_from(addresses, rank)};
            status = check(ucp_ep_create(endpoints->worker, &to_rank, &endpoints->endpoints[rank]),
                           "connect to a rank");
        }
        status = group_agree(group, status);
    }
    free(addresses.bytes);
    if (address) {
        ucp_worker_release_address(endpoints->worker, address);
    }
    return status;
}

rmh_status_t endpoints_flush(const struct endpoints *endpoints)
{
    expects(endpoints->worker);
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
