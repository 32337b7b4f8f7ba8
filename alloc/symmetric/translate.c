/* The local calls: arithmetic and table look-ups, with no UCX call. */
#include "alloc/base/error.h"
#include "alloc/symmetric/symmetric.h"

static bool has_rank(const rmh_symmetric_t *symmetric, int rank)
{
    return symmetric && rank >= 0 && rank < symmetric->group.ranks;
}

uint64_t rmh_symmetric_offset(const rmh_symmetric_t *symmetric, const void *address)
{
    if (!symmetric) {
        return UINT64_MAX;
    }
    uint64_t offset = (uintptr_t)address - (uintptr_t)symmetric->reservation.start;
    return offset < symmetric->reservation.length ? offset : UINT64_MAX;
}

void *rmh_symmetric_address(const rmh_symmetric_t *symmetric, uint64_t offset)
{
    return symmetric && offset < symmetric->reservation.length
               ? symmetric->reservation.start + offset
               : NULL;
}

int rmh_symmetric_owner(const rmh_symmetric_t *symmetric, uint64_t offset)
{
    if (!symmetric || offset >= symmetric->reservation.length) {
        return RMH_NO_RANK;
    }
    if (offset < symmetric->max_bytes) {
        return offset < symmetric->bytes ? RMH_EVERY_RANK : RMH_NO_RANK;
    }
    return (int)((offset - symmetric->max_bytes) / symmetric->slice_bytes);
}

rmh_status_t rmh_symmetric_resolve(const rmh_symmetric_t *symmetric, int rank, uint64_t offset,
                                   size_t length, rmh_target_t *target)
{
    if (!symmetric || !target) {
        return fail_null("rmh_symmetric_resolve", symmetric ? "target" : "symmetric");
    }
    if (!has_rank(symmetric, rank)) {
        return fail(RMH_ERR_INVALID, "cannot resolve an offset: the rank must be from 0 to {count}",
                    symmetric->group.ranks - 1);
    }
    const struct segment *segment = &symmetric->slices;
    uint64_t within = offset - slice_offset(symmetric, rank);
    if (offset < symmetric->bytes) {
        segment = &symmetric->segments[symmetric->segment_of_grain[offset / GRAIN]];
        within = offset - rmh_symmetric_offset(symmetric, segment->region.base);
    }
    if (within >= segment->region.length) {
        return fail(RMH_ERR_NOT_FOUND, "rank {count} has no memory at offset {hex}", rank, offset);
    }
    const rmh_target_t *pool = &segment->targets[rank];
    if (length > pool->length - within) {
        return fail(RMH_ERR_INVALID,
                    "cannot resolve {count} bytes at offset {hex}: its pool ends after {count}",
                    length, offset, pool->length - within);
    }
    *target = (rmh_target_t){.address = pool->address + within,
                             .rkey = pool->rkey,
                             .pointer = pool->pointer ? (char *)pool->pointer + within : NULL,
                             .length = length};
    return RMH_OK;
}

struct ucp_worker *rmh_symmetric_worker(const rmh_symmetric_t *symmetric)
{
    return symmetric ? symmetric->endpoints.worker : NULL;
}

struct ucp_ep *rmh_symmetric_endpoint(const rmh_symmetric_t *symmetric, int rank)
{
    return has_rank(symmetric, rank) ? symmetric->endpoints.endpoints[rank] : NULL;
}

rmh_heap_t *rmh_symmetric_slice(const rmh_symmetric_t *symmetric)
{
    return symmetric ? symmetric->slice : NULL;
}

rmh_peer_t *rmh_symmetric_peer(const rmh_symmetric_t *symmetric, int rank)
{
    return has_rank(symmetric, rank) && symmetric->lending ? symmetric->lending[rank].peer : NULL;
}

rmh_remote_t *rmh_symmetric_remote(const rmh_symmetric_t *symmetric, int rank)
{
    return has_rank(symmetric, rank) && symmetric->lending ? symmetric->lending[rank].remote : NULL;
}
