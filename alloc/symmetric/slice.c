/* Slices: an ordinary heap on each rank's own stretch, and the means to lend its blocks. */
#include "alloc/symmetric/symmetric.h"

#include <stdlib.h>

/* Collective. Each rank adds the rank `distance` after it as a peer, and sends it the first news.
 */
static rmh_status_t greet(rmh_symmetric_t *symmetric, int distance, size_t max_loans)
{
    expects(distance >= 0 && distance < symmetric->group.ranks);
    struct group *group = &symmetric->group;
    int to = (group->rank + distance) % group->ranks;
    int from = (group->rank + group->ranks - distance) % group->ranks;
    rmh_peer_t **peer = &symmetric->lending[to].peer;
    rmh_remote_t **remote = &symmetric->lending[from].remote;

    unsigned char news[RMH_NEWS_BYTES];
    size_t length = 0;
    rmh_status_t status = rmh_remote_create(symmetric->endpoints.worker,
                                            symmetric->endpoints.endpoints[from], remote);
    status = status == RMH_OK ? rmh_peer_add(symmetric->slice, max_loans, peer) : status;
    status = status == RMH_OK ? rmh_peer_news(*peer, news, sizeof news, &length) : status;

    struct messages all;
    status = group_exchange(group, status, news, length, &all);
    if (status == RMH_OK) {
        unsigned char ack[RMH_ACK_BYTES]; /* only a retired pool needs one */
        status = group_agree(group, rmh_remote_apply(*remote, message_from(all, from),
                                                     group->votes[from].values[0], ack, &length));
    }
    free(all.bytes);
    return status;
}

rmh_status_t slice_open(rmh_symmetric_t *symmetric, size_t max_loans)
{
    expects(symmetric->slice_bytes != 0 && !symmetric->slice);
    struct group *group = &symmetric->group;
    char *address = symmetric->reservation.start + slice_offset(symmetric, group->rank);
    rmh_status_t status = segment_open(&symmetric->slices, group, &symmetric->endpoints,
                                       &symmetric->ucx, address, symmetric->slice_bytes);
    if (status != RMH_OK) {
        return status;
    }
    /* The slice fills the heap's cap, so the heap never grows, and has no news after the first. */
    rmh_config_t config = {.struct_size = sizeof config,
                           .ucp_context = ucx_context(&symmetric->ucx),
                           .max_bytes = symmetric->slice_bytes,
                           .flags = RMH_IGNORE_ENV,
                           .placement = symmetric->ucx.placement.flags &
                                        RMH_PLACE_GROUP}; /* applies to its rings */
    status = rmh_heap_create(&config, &symmetric->slice);
    status = status == RMH_OK
                 ? rmh_adopt(symmetric->slice, &symmetric->slices.region, RMH_REGISTERED)
                 : status;
    if (max_loans != 0) {
        symmetric->lending = group_table(group, sizeof *symmetric->lending, &status);
    }
    status = group_agree(group, status);
    for (int i = 0; i < group->ranks && symmetric->lending && status == RMH_OK; i++) {
        status = greet(symmetric, i, max_loans);
    }
    return status;
}

void slice_disconnect(rmh_symmetric_t *symmetric)
{
    for (int rank = 0; rank < symmetric->group.ranks && symmetric->lending; rank++) {
        rmh_remote_destroy(symmetric->lending[rank].remote);
    }
    free(symmetric->lending);
    segment_disconnect(&symmetric->slices, &symmetric->group);
}
