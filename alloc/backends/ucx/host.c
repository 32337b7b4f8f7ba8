#include "alloc/backends/ucx/host.h"

#include "alloc/backends/ucx/map.h"
#include "alloc/backends/ucx/shm.h"
#include "alloc/base/error.h"
#include "alloc/memory/access.h"
#include "alloc/memory/host.h"
#include "alloc/memory/nodes.h"
#include "alloc/memory/pages.h"
#include "atomics/sync.h"

/* UCX was not asked, for want of shared memory. */
#define NO_ROOM UCS_ERR_LAST

/* UCX's memory could not be kept from other users, and is still mapped. */
#define EXPOSED UCS_ERR_REJECTED

/* A child that is forked as a segment is made has it attached, like any other user's process. */
enum {
    TRIES_FOR_A_SEGMENT = 3
};

static ucs_status_t allocate(ucp_context_h context, uint64_t placement, rmh_region_t *region)
{
    struct claim claim;
    if (!ucx_shm_admit(context, region->length, &claim)) {
        return NO_ROOM;
    }
    /* At a given address there is no second try, so the lock makes fork() wait. */
    if (placement & PLACE_AT_BASE) {
        sync_lock();
    }
    ucs_status_t status = ucx_map(context, placement, UCS_MEMORY_TYPE_HOST, region);
    if (status == UCS_OK && !access_restrict(placement, region)) {
        status = EXPOSED;
    }
    if (placement & PLACE_AT_BASE) {
        sync_unlock();
    }
    claim_close(claim);
    return status;
}

static ucs_status_t give_back(ucp_context_h context, rmh_region_t *region)
{
    ucx_unmap(context, region->memh);
    *region = (rmh_region_t){.length = region->length};
    return UNSUITABLE;
}

static ucs_status_t allocate_anywhere(ucp_context_h context, uint64_t placement,
                                      rmh_region_t *region)
{
    for (int tries = 0; tries < TRIES_FOR_A_SEGMENT; tries++) {
        ucs_status_t status = allocate(context, placement, region);
        if (status != EXPOSED) {
            return status;
        }
        give_back(context, region);
    }
    return UNSUITABLE;
}

static ucs_status_t map_allocated(ucp_context_h context, const struct placement *asked,
                                  rmh_region_t *region)
{
    /* A NIC pins pages as UCX allocates them, and then they cannot move. */
    struct node_policy earlier;
    bool steered = nodes_bind_thread(asked->numa_nodes, &earlier);
    ucs_status_t status = allocate_anywhere(context, asked->flags, region);
    if (steered) {
        nodes_restore_thread(&earlier);
    }
    if (status != UCS_OK) {
        return status;
    }
    bool bound = steered && nodes_bind(region->base, region->length, asked->numa_nodes);
    /* UCX may have taken huge pages, of which the nodes may have none: find out now. */
    bool populate = steered || asked->flags & RMH_PLACE_PREFAULT;
    if (bound != steered || (populate && !pages_populate(region->base, region->length))) {
        return give_back(context, region);
    }
    region->placement |= (bound ? RMH_PLACE_NUMA : 0) | (asked->flags & RMH_PLACE_PREFAULT);
    return UCS_OK;
}

rmh_status_t ucx_host_map(struct source *source, const struct placement *asked,
                          rmh_region_t *region)
{
    bool lazy = asked->flags & RMH_PLACE_LAZY;
    bool own =
        asked->flags & (PLACE_ANY_HUGE | RMH_PLACE_EXPANDABLE) || (lazy && asked->numa_nodes);
    ucs_status_t status = own ? UNSUITABLE : map_allocated(source->context, asked, region);
    if (status == UNSUITABLE || status == NO_ROOM) {
        if (!host_map(asked, &source->range, region)) {
            return status == NO_ROOM ? ucx_shm_fail(region->length)
                                     : ucx_fail_to_map(region->length, UCS_ERR_NO_MEMORY);
        }
        status = ucx_map(source->context, asked->flags, UCS_MEMORY_TYPE_HOST, region);
    }
    if (status != UCS_OK) {
        host_unmap(&source->range, region);
        return ucx_fail_to_map(region->length, status);
    }
    host_finish(asked, region);
    return RMH_OK;
}

rmh_status_t ucx_host_map_at(const struct source *source, rmh_region_t *region)
{
    uint64_t asked = source->placement.flags;
    ucs_status_t status = allocate(source->context, asked | PLACE_AT_BASE, region);
    if (status == EXPOSED) {
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot keep a pool of {size} from other users: another process has attached "
                    "it, or /proc/self/maps cannot be read; check both, and try again",
                    region->length);
    }
    if (status == NO_ROOM) {
        if (!host_map_at(region)) {
            return ucx_shm_fail(region->length);
        }
        status = ucx_map(source->context, asked, UCS_MEMORY_TYPE_HOST, region);
    }
    if (status != UCS_OK) {
        host_abandon_at(region);
        return ucx_fail_to_map(region->length, status);
    }
    if (asked & RMH_PLACE_PREFAULT && pages_populate(region->base, region->length)) {
        region->placement |= RMH_PLACE_PREFAULT;
    }
    host_finish(&source->placement, region);
    return RMH_OK;
}
