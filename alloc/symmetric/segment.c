#include "alloc/symmetric/segment.h"

#include "alloc/backends/ucx/calls.h"
#include "alloc/base/error.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>

enum {
    PLACES_TO_TRY = 8
};

_Static_assert(HUGE_PAGE % RMH_SYMMETRIC_GRAIN == 0, "pages_map aligns the reservation");

/* Reserves exactly these addresses, or fails. It gives mmap a hint, since MAP_FIXED could replace a
 * mapping. */
static bool reserve_at(char *start, size_t length)
{
    void *got = mmap(start, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (got != start && got != MAP_FAILED) {
        munmap(got, length);
    }
    return got == start;
}

static void abandon(struct reservation *reservation)
{
    reservation_release(reservation, 0, reservation->length);
    reservation->start = NULL;
}

/* `start` may be NULL, for anywhere. Each vote's first value is that rank's start. */
static rmh_status_t open_at(struct reservation *reservation, struct group *group, char *start)
{
    expects(!reservation->start);
    size_t length = reservation->length;
    rmh_status_t status = RMH_OK;
    if (start && reserve_at(start, length)) {
        reservation->start = start;
    } else if (start) {
        status = fail(RMH_ERR_NO_MEMORY,
                      "cannot reserve {size} at {hex}: the addresses are in use or out of reach; "
                      "set another address",
                      length, start);
    } else if (!(reservation->start = pages_map(length, PROT_NONE))) {
        status = fail(RMH_ERR_NO_MEMORY,
                      "cannot reserve {size} of address space: lower max_bytes or slice_bytes, or "
                      "raise the limit (ulimit -v)",
                      length);
    }
    status = group_vote(group,
                        (struct vote){.status = status, .values = {(uintptr_t)reservation->start}});
    if (status != RMH_OK) {
        abandon(reservation);
    }
    return status;
}

/* Mappings grow downwards, so start from the lowest place that any rank found, and go down. */
static rmh_status_t move_to_one_address(struct reservation *reservation, struct group *group)
{
    uintptr_t start = UINTPTR_MAX;
    for (int rank = 0; rank < group->ranks; rank++) {
        start = min_size(start, group->votes[rank].values[0]);
    }
    abandon(reservation);
    struct failure earlier = error_get();
    rmh_status_t status = open_at(reservation, group, (char *)start);
    size_t step = max_size(reservation->length, GIB);
    for (int tried = 1; status != RMH_OK && tried < PLACES_TO_TRY && step < start; tried++) {
        start -= step;
        step *= 2;
        status = open_at(reservation, group, (char *)start);
    }
    if (status == RMH_OK) {
        error_set(earlier);
    }
    return status;
}

rmh_status_t reservation_open(struct reservation *reservation, struct group *group, size_t length,
                              void *address, bool same)
{
    expects(length % RMH_SYMMETRIC_GRAIN == 0);
    *reservation = (struct reservation){.length = length};
    rmh_status_t status = open_at(reservation, group, address);
    return status == RMH_OK && same && !address ? move_to_one_address(reservation, group) : status;
}

bool reservation_mend(const struct reservation *reservation, size_t offset, size_t length)
{
    expects(offset + length <= reservation->length);
    return reserve_at(reservation->start + offset, length);
}

void reservation_release(const struct reservation *reservation, size_t from, size_t to)
{
    if (reservation->start && from < to) {
        munmap(reservation->start + from, to - from);
    }
}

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

rmh_status_t segment_open(struct segment *segment, struct group *group,
                          const struct endpoints *endpoints, struct source *ucx, void *address,
                          size_t length)
{
    expects((uintptr_t)address % RMH_SYMMETRIC_GRAIN == 0 && length % RMH_SYMMETRIC_GRAIN == 0);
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
    expects(segment->targets);
    struct messages keys;
    status =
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
