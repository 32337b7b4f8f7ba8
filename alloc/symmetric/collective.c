/*
 * The collective part: its growth, and its blocks. A new segment joins on every rank or on none,
 * and the planner changes nothing until a vote has shown that the ranks agree.
 */
#include "alloc/base/error.h"
#include "alloc/symmetric/symmetric.h"

#include <string.h>

static rmh_status_t check_room(const rmh_symmetric_t *symmetric, size_t bytes)
{
    expects(symmetric->bytes <= symmetric->max_bytes);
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
        bool was_mapped = segment->region.memh;
        segment_disconnect(segment, &symmetric->group);
        segment_close(segment, &symmetric->ucx);
        /* If UCX refused the mapping, the reservation is usually intact, and a failed mend then
         * loses nothing.
         */
        if (!reservation_mend(&symmetric->reservation, symmetric->bytes, bytes) && was_mapped) {
            symmetric->lost_bytes = bytes;
        }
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
    rmh_status_t status = symmetric_enter(
        symmetric, (struct vote){.collective = COLLECTIVE_GROW, .arguments = {bytes}});
    return status == RMH_OK ? symmetric_grow(symmetric, bytes) : status;
}

static rmh_status_t check_request(const rmh_symmetric_t *symmetric, size_t size, size_t alignment,
                                  unsigned flags, const rmh_block_t *block)
{
    if (!block) {
        return fail_null("cannot allocate", "block");
    }
    unsigned unknown = flags & ~(unsigned)(RMH_ZERO | RMH_NO_WAIT);
    if (unknown) {
        return fail(RMH_ERR_INVALID, "cannot allocate with unknown flags {hex}: clear them",
                    unknown);
    }
    if (alignment & (alignment - 1) || alignment > GRAIN) {
        return fail(RMH_ERR_INVALID,
                    "an alignment of {count} is invalid: use a power of two up to {size}, or 0",
                    alignment, GRAIN);
    }
    if (size > symmetric->max_bytes) {
        return fail(RMH_ERR_TOO_BIG, "cannot allocate {size}: max_bytes is {size}; raise it", size,
                    symmetric->max_bytes);
    }
    return RMH_OK;
}

/* Checks that a collective block starts at `address`. Only rank 0, which has the planner, can tell
 * whether it is live, and only there is `block` filled in. */
static rmh_status_t find(const rmh_symmetric_t *symmetric, void *address, rmh_block_t *block)
{
    if (rmh_symmetric_offset(symmetric, address) >= symmetric->bytes) {
        return fail(RMH_ERR_NOT_FOUND, "{hex} is not in the collective part of the symmetric heap",
                    address);
    }
    if (symmetric->planner &&
        (rmh_block_of(symmetric->planner, address, block) != RMH_OK || block->address != address)) {
        return fail(RMH_ERR_NOT_LIVE, "no live collective block starts at {hex}", address);
    }
    return RMH_OK;
}

/* Turns the planner's block into each rank's copy. A size of 0 stands for no block. */
static rmh_status_t announce(rmh_symmetric_t *symmetric, rmh_status_t status, rmh_block_t *block)
{
    uint64_t offset = rmh_symmetric_offset(symmetric, block->address);
    status = group_vote(&symmetric->group,
                        (struct vote){.status = status, .values = {offset, block->size}});
    const uint64_t *planned = symmetric->group.votes[0].values;
    *block = (rmh_block_t){0};
    if (status == RMH_OK && planned[1] != 0) {
        expects(planned[0] + planned[1] <= symmetric->bytes);
        size_t segment = symmetric->segment_of_grain[planned[0] / GRAIN];
        *block = (rmh_block_t){symmetric->reservation.start + planned[0], planned[1],
                               &symmetric->segments[segment].region};
    }
    return status;
}

/* Doubles the collective part, or if some rank cannot, adds just what the block needs. */
static rmh_status_t grow_for(rmh_symmetric_t *symmetric, size_t size)
{
    size_t least = round_up(max_size(size, 1), GRAIN);
    size_t doubling = min_size(symmetric->bytes, symmetric->max_bytes - symmetric->bytes);
    if (doubling > least && symmetric_grow(symmetric, doubling) == RMH_OK) {
        return RMH_OK;
    }
    return symmetric_grow(symmetric, least);
}

static rmh_status_t place(rmh_symmetric_t *symmetric, size_t size, size_t alignment, unsigned flags,
                          rmh_block_t *block)
{
    for (;;) {
        rmh_status_t status = RMH_OK;
        *block = (rmh_block_t){0};
        if (symmetric->planner) {
            status = rmh_alloc_block(symmetric->planner, size, alignment, RMH_NO_WAIT, block);
        }
        status = announce(symmetric, status == RMH_ERR_AGAIN ? RMH_OK : status, block);
        if (status != RMH_OK || block->address) {
            return status;
        }
        if (flags & RMH_NO_WAIT) {
            return fail(RMH_ERR_AGAIN,
                        "cannot allocate {size} without growth: call rmh_symmetric_grow", size);
        }
        status = grow_for(symmetric, size);
        if (status != RMH_OK) {
            return status;
        }
    }
}

/* Copies and zeroes a new block. Ends with a vote, so that no rank writes to a copy that its owner
 * is still filling. */
static rmh_status_t fill(rmh_symmetric_t *symmetric, const rmh_block_t *block,
                         const rmh_block_t *old, size_t size, unsigned flags)
{
    expects(block->address && size <= block->size);
    size_t kept = min_size(size, old->size);
    if (old->address && old->address != block->address) {
        memcpy(block->address, old->address, kept);
        if (symmetric->planner) {
            rmh_free(symmetric->planner, old->address);
        }
    }
    if (flags & RMH_ZERO) {
        memset((char *)block->address + kept, 0, block->size - kept);
    }
    return group_agree(&symmetric->group, RMH_OK);
}

static rmh_status_t reallocate(rmh_symmetric_t *symmetric, enum collective collective,
                               void *address, size_t size, size_t alignment, unsigned flags,
                               rmh_block_t *block)
{
    struct failure earlier = error_get();
    rmh_block_t old = {0};
    rmh_status_t status = check_request(symmetric, size, alignment, flags, block);
    if (status == RMH_OK && address) {
        status = find(symmetric, address, &old);
    }
    uint64_t offset = rmh_symmetric_offset(symmetric, address);
    status = symmetric_enter(symmetric, (struct vote){.collective = collective,
                                                      .arguments = {offset, size, alignment, flags},
                                                      .status = status,
                                                      .values = {old.size}});
    old = (rmh_block_t){.address = address, .size = symmetric->group.votes[0].values[0]};

    rmh_block_t got = {0};
    if (status == RMH_OK && address) {
        if (symmetric->planner && (uintptr_t)address % max_size(alignment, 1) == 0) {
            rmh_resize(symmetric->planner, address, size, &got);
        }
        status = announce(symmetric, RMH_OK, &got);
    }
    if (status == RMH_OK && !got.address) {
        status = place(symmetric, size, alignment, flags, &got);
    }
    if (status == RMH_OK && (address || flags & RMH_ZERO)) {
        status = fill(symmetric, &got, &old, size, flags);
    }
    if (status == RMH_OK && block) {
        *block = got;
        error_set(earlier);
    }
    return status;
}

rmh_status_t rmh_symmetric_alloc(rmh_symmetric_t *symmetric, size_t size, size_t alignment,
                                 unsigned flags, rmh_block_t *block)
{
    return symmetric ? reallocate(symmetric, COLLECTIVE_ALLOC, NULL, size, alignment, flags, block)
                     : fail_null("rmh_symmetric_alloc", "symmetric");
}

rmh_status_t rmh_symmetric_realloc(rmh_symmetric_t *symmetric, void *address, size_t size,
                                   size_t alignment, unsigned flags, rmh_block_t *block)
{
    return symmetric
               ? reallocate(symmetric, COLLECTIVE_REALLOC, address, size, alignment, flags, block)
               : fail_null("rmh_symmetric_realloc", "symmetric");
}

rmh_status_t rmh_symmetric_free(rmh_symmetric_t *symmetric, void *address)
{
    if (!symmetric) {
        return fail_null("rmh_symmetric_free", "symmetric");
    }
    rmh_block_t block;
    struct vote vote = {.collective = COLLECTIVE_FREE,
                        .arguments = {rmh_symmetric_offset(symmetric, address)},
                        .status = address ? find(symmetric, address, &block) : RMH_OK};
    rmh_status_t status = symmetric_enter(symmetric, vote);
    if (status == RMH_OK && symmetric->planner) {
        rmh_free(symmetric->planner, address);
    }
    return status;
}
