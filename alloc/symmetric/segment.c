#include "alloc/symmetric/segment.h"

#include "alloc/backends/ucx/pointer.h"
#include "alloc/backends/ucx/pool.h"
#include "alloc/base/error.h"

#include <stdlib.h>
#include <ucp/api/ucp.h>

static rmh_status_t unpack(ucp_ep_h endpoint, const void *key, rmh_target_t *target)
{
    ucp_rkey_h rkey;
    ucs_status_t status = ucp_ep_rkey_unpack(endpoint, key, &rkey);
    if (status != UCS_OK) {
        return fail(status == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_REGISTER,
                    "cannot unpack a rank's key ({text}): check UCX_TLS on every rank",
                    ucs_status_string(status));
    }
    target->rkey = rkey;
    target->pointer = ucx_cpu_pointer(rkey, target->address);
    return RMH_OK;
}

static rmh_status_t exchange_keys(struct segment *segment, struct group *group,
                                  const struct endpoints *endpoints)
{
    struct messages keys;
    rmh_status_t status =
        group_exchange(group, RMH_OK, segment->region.rkey, segment->region.rkey_length, &keys);
    if (status == RMH_OK) {
        for (int rank = 0; rank < group->ranks && status == RMH_OK; rank++) {
            status = unpack(endpoints->endpoints[rank], message_from(keys, rank),
                            &segment->targets[rank]);
        }
        segment->targets[group->rank].pointer = segment->region.base;
        status = group_agree(group, status);
    }
    free(keys.bytes);
    return status;
}

rmh_status_t segment_open(struct segment *segment, struct group *group,
                          const struct endpoints *endpoints, struct source *ucx, void *address,
                          size_t length)
{
    rmh_status_t status = RMH_OK;
    *segment = (struct segment){.targets = group_table(group, sizeof(rmh_target_t), &status)};
    if (status == RMH_OK) {
        status = ucx_acquire_at(ucx, address, length, &segment->region);
    }
    status = group_vote(group, (struct vote){.status = status, .values = {(uintptr_t)address}});
    if (status != RMH_OK) {
        return status;
    }
    for (int rank = 0; rank < group->ranks; rank++) {
        segment->targets[rank] =
            (rmh_target_t){.address = group->votes[rank].values[0], .length = length};
    }
    return exchange_keys(segment, group, endpoints);
}

void segment_disconnect(struct segment *segment, const struct group *group)
{
    for (int rank = 0; rank < group->ranks && segment->targets; rank++) {
        if (segment->targets[rank].rkey) {
            ucp_rkey_destroy(segment->targets[rank].rkey);
        }
    }
    free(segment->targets);
    segment->targets = NULL;
}

void segment_close(struct segment *segment, struct source *ucx)
{
    if (segment->region.memh) {
        ucx_release(ucx, &segment->region);
    }
    segment->region = (rmh_region_t){0};
}
