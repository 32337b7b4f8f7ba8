/*
 * Host memory, registered with UCX. UCX allocates wherever the placement and the room for shared
 * memory allow, since only its memory is one-sided between processes on one node.
 */
#include "alloc/backends/ucx/map.h"
#include "alloc/backends/ucx/pool.h"
#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/memory/fork.h"
#include "alloc/memory/pages.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>

struct mapping {
    bool is_shared;
    int segment; /* System V's identifier, or -1 */
};

/* A line is "start-end rwxs offset device inode path", and a segment's inode is its identifier. */
static bool parse_line(char *line, uintptr_t address, struct mapping *mapping)
{
    char *rest;
    if (strtoumax(line, &rest, 16) > address || *rest != '-' ||
        strtoumax(rest + 1, &rest, 16) <= address) {
        return false;
    }
    const char *fields[5];
    char *place;
    for (size_t i = 0; i < 5; i++) {
        fields[i] = strtok_r(i == 0 ? rest : NULL, " \n", &place);
    }
    mapping->is_shared = fields[0] && strchr(fields[0], 's');
    bool is_segment = fields[4] && strncmp(fields[4], "/SYSV", strlen("/SYSV")) == 0;
    mapping->segment = is_segment ? (int)strtol(fields[3], NULL, 10) : -1;
    return true;
}

static bool find_mapping(const void *address, struct mapping *mapping)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) {
        return false;
    }
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, maps) > 0) {
        found = parse_line(line, (uintptr_t)address, mapping);
    }
    free(line);
    fclose(maps);
    return found;
}

/* Makes a segment the owner's alone. False if another process had attached it by then. */
static bool close_segment(int segment)
{
    expects(segment >= 0);
    struct shmid_ds state;
    if (shmctl(segment, IPC_STAT, &state) != 0) {
        return false;
    }
    state.shm_perm.mode = S_IRUSR | S_IWUSR;
    return shmctl(segment, IPC_SET, &state) == 0 && shmctl(segment, IPC_STAT, &state) == 0 &&
           state.shm_nattch == 1;
}

/*
 * UCX opens its System V segments to the owner's group, and has no setting against that. This
 * closes a new region to other users before it holds data, or under RMH_PLACE_GROUP notes that the
 * group has it. It also withholds a shared region from forked children. After false, do not use the
 * region.
 */
static bool access_restrict(uint64_t placement, rmh_region_t *region)
{
    struct mapping mapping;
    if (!find_mapping(region->base, &mapping)) {
        return false;
    }
    /* Not private memory: it may be malloc's, which would stay withheld after the pool has gone. */
    if (mapping.is_shared) {
        fork_withhold(region);
    }
    if (mapping.segment < 0) {
        return true;
    }
    region->placement |= placement & RMH_PLACE_GROUP;
    return placement & RMH_PLACE_GROUP || close_segment(mapping.segment);
}

/* A status of our own: shared memory lacks room, so UCX was not asked to allocate. */
#define NO_ROOM UCS_ERR_LAST

/* A status of our own: the region is mapped, but could not be closed to other users. */
#define EXPOSED UCS_ERR_REJECTED

/* A child forked while UCX makes a segment has it attached, so the segment is EXPOSED: try again.
 */
enum {
    TRIES_FOR_A_SEGMENT = 3
};

static ucs_status_t allocate(const struct ucx *ucx, uint64_t placement, rmh_region_t *region)
{
    struct shm_reservation reservation;
    if (!ucx_shm_admit(ucx->shm_order, region->length, &reservation)) {
        return NO_ROOM;
    }
    /* An allocation at a given address cannot be retried, so hold the lock that fork() waits for.
     */
    if (placement & PLACE_AT_BASE) {
        sync_lock();
    }
    ucs_status_t status = ucx_map(ucx->context, placement, UCS_MEMORY_TYPE_HOST, region);
    if (status == UCS_OK && !access_restrict(placement, region)) {
        status = EXPOSED;
    }
    if (placement & PLACE_AT_BASE) {
        sync_unlock();
    }
    shm_reservation_close(reservation);
    return status;
}

static ucs_status_t give_back(ucp_context_h context, rmh_region_t *region)
{
    expects(!region->rkey);
    ucx_unmap(context, region->memh);
    *region = (rmh_region_t){.length = region->length};
    return UNSUITABLE;
}

static ucs_status_t map_allocated(const struct ucx *ucx, const struct placement *asked,
                                  rmh_region_t *region)
{
    expects(!(asked->flags & PLACE_AT_BASE) && !region->base);
    /* Bind the thread first: a NIC pins pages as UCX allocates them, and then they cannot move. */
    struct node_policy earlier;
    bool steered = nodes_bind_thread(asked->numa_nodes, &earlier);
    ucs_status_t status;
    int tries = 0;
    while ((status = allocate(ucx, asked->flags, region)) == EXPOSED) {
        status = give_back(ucx->context, region);
        if (++tries == TRIES_FOR_A_SEGMENT) {
            break;
        }
    }
    if (steered) {
        nodes_restore_thread(&earlier);
    }
    if (status != UCS_OK) {
        return status;
    }
    bool bound = steered && nodes_bind(region->base, region->length, asked->numa_nodes);
    /* Fault bound pages in now: UCX may have taken huge pages, and the nodes may have none. */
    bool populate = steered || asked->flags & RMH_PLACE_PREFAULT;
    if (bound != steered || (populate && !host_populate(region->base, region->length))) {
        return give_back(ucx->context, region);
    }
    region->placement |= (bound ? RMH_PLACE_NUMA : 0) | (asked->flags & RMH_PLACE_PREFAULT);
    return UCS_OK;
}

rmh_status_t ucx_host_map(struct source *source, const struct placement *asked,
                          rmh_region_t *region)
{
    expects(!region->base && !region->memh);
    bool lazy = asked->flags & RMH_PLACE_LAZY;
    bool own =
        asked->flags & (PLACE_ANY_HUGE | RMH_PLACE_EXPANDABLE) || (lazy && asked->numa_nodes);
    ucs_status_t status = own ? UNSUITABLE : map_allocated(ucx_of(source), asked, region);
    if (status == UNSUITABLE || status == NO_ROOM) {
        if (!host_map(asked, &source->range, region)) {
            return status == NO_ROOM ? ucx_shm_fail(region->length)
                                     : ucx_fail_to_map(region->length, UCS_ERR_NO_MEMORY);
        }
        status = ucx_map(ucx_of(source)->context, asked->flags, UCS_MEMORY_TYPE_HOST, region);
    }
    if (status != UCS_OK) {
        host_unmap(&source->range, region);
        return ucx_fail_to_map(region->length, status);
    }
    host_finish(asked, region);
    return RMH_OK;
}

rmh_status_t ucx_host_map_at(const struct ucx *ucx, uint64_t asked, rmh_region_t *region)
{
    expects(region->base && (uintptr_t)region->base % vm_page_size() == 0);
    ucs_status_t status = allocate(ucx, asked | PLACE_AT_BASE, region);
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
        status = ucx_map(ucx->context, asked, UCS_MEMORY_TYPE_HOST, region);
    }
    if (status != UCS_OK) {
        host_abandon_at(region);
        return ucx_fail_to_map(region->length, status);
    }
    if (asked & RMH_PLACE_PREFAULT && pages_populate(region->base, region->length)) {
        region->placement |= RMH_PLACE_PREFAULT;
    }
    host_finish(&(struct placement){.flags = asked}, region);
    return RMH_OK;
}
