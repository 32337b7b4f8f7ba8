/* Growing the collective part: a segment joins on every rank, or leaves no trace on any. */
#include "alloc/base/error.h"
#include "alloc/symmetric/symmetric.h"

#include <string.h>

static rmh_status_t check_room(const rmh_symmetric_t *symmetric, size_t bytes)
{
    if (bytes > symmetric->max_bytes - symmetric->bytes) {
        return fail(bytes > symmetric->max_bytes ? RMH_ERR_TOO_BIG : RMH_ERR_FULL,
                    "cannot grow the symmetric heap by {size}: it has {size} of the {size} that "
                    "max_bytes allows; free blocks, or raise it",
                    bytes, symmetric->bytes, symmetric->max_bytes);
    }
    if (symmetric->segment_count == SEGMENTS_MAX) {
        return fail(RMH_ERR_FULL,
                    "cannot grow the symmetric heap: it has {count} pools, the most there can be; "
                    "grow in larger steps",
                    SEGMENTS_MAX);
    }
    if (symmetric->lost_bytes != 0) {
        return fail(RMH_ERR_NO_MEMORY, "cannot grow the symmetric heap: another mapping took its "
                                       "addresses as an earlier growth was undone");
    }
    return RMH_OK;
}

static void undo(rmh_symmetric_t *symmetric, struct segment *segment, size_t length)
{
    bool was_mapped = segment->region.memh;
    segment_disconnect(segment, &symmetric->group);
    segment_close(segment, &symmetric->ucx);
    /* A mapping that UCX refused has left either a hole or, more often, the reservation as it was.
     */
    if (!reservation_mend(&symmetric->reservation, symmetric->bytes, length) && was_mapped) {
        symmetric->lost_bytes = length;
    }
}

rmh_status_t symmetric_grow(rmh_symmetric_t *symmetric, size_t bytes)
{
    struct group *group = &symmetric->group;
    rmh_status_t status = group_agree(group, check_room(symmetric, bytes));
    if (status != RMH_OK || bytes == 0) {
        return status;
    }
    bytes = round_up(bytes, GRAIN);
    struct segment *segment = &symmetric->segments[symmetric->segment_count];
    status = segment_open(segment, group, &symmetric->endpoints, &symmetric->ucx,
                          symmetric->reservation.start + symmetric->bytes, bytes);
    /* Adoption cannot be undone, so it comes when nothing else can fail. */
    if (status == RMH_OK) {
        rmh_heap_t *planner = symmetric->planner;
        status = group_agree(group, planner ? rmh_adopt(planner, &segment->region, RMH_REGISTERED)
                                            : RMH_OK);
    }
    if (status != RMH_OK) {
        undo(symmetric, segment, bytes);
        return status;
    }
    memset(symmetric->segment_of_grain + symmetric->bytes / GRAIN, (int)symmetric->segment_count,
           bytes / GRAIN);
    segment->region.id = ++symmetric->segment_count;
    symmetric->bytes += bytes;
    return RMH_OK;
}

rmh_status_t rmh_symmetric_grow(rmh_symmetric_t *symmetric, size_t bytes)
{
    if (!symmetric) {
        return fail_null("rmh_symmetric_grow", "symmetric");
    }
    rmh_status_t status =
        symmetric_enter(symmetric, (struct vote){.call = CALL_GROW, .arguments = {bytes}});
    return status == RMH_OK ? symmetric_grow(symmetric, bytes) : status;
}
