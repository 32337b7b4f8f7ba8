#include "alloc/memory/host.h"

#include "alloc/base/vm.h"
#include "alloc/memory/fork.h"
#include "alloc/memory/nodes.h"
#include "alloc/memory/pages.h"

#include <sys/mman.h>

static uint64_t bind_if_asked(const struct placement *asked, void *start, size_t length)
{
    return nodes_bind(start, length, asked->numa_nodes) ? RMH_PLACE_NUMA : 0;
}

static bool map_huge(const struct placement *asked, rmh_region_t *region)
{
    void *start = pages_map_huge(region->length);
    if (!start) {
        return false;
    }
    uint64_t bound = bind_if_asked(asked, start, region->length);
    /* The kernel reserves huge pages without regard to nodes, so ours may still have none. */
    if (!pages_populate(start, region->length)) {
        munmap(start, region->length);
        return false;
    }
    region->base = region->cookie = start;
    region->placement = RMH_PLACE_HUGE | bound | (asked->flags & RMH_PLACE_PREFAULT);
    return true;
}

bool host_map(const struct placement *asked, struct range *range, rmh_region_t *region)
{
    size_t length = region->length;
    void *start = range_commit(range, length);
    if (!start && asked->flags & RMH_PLACE_HUGE && map_huge(asked, region)) {
        return true;
    }
    region->placement = start ? RMH_PLACE_EXPANDABLE : 0;
    start = start ? start : pages_map(length, PROT_READ | PROT_WRITE);
    if (!start) {
        return false;
    }
    region->base = region->cookie = start;
    region->placement |= bind_if_asked(asked, start, length);
    if (asked->flags & PLACE_ANY_HUGE && pages_make_huge(start, length)) {
        region->placement |= RMH_PLACE_TRANSPARENT_HUGE;
    }
    if (asked->flags & RMH_PLACE_PREFAULT && pages_populate(start, length)) {
        region->placement |= RMH_PLACE_PREFAULT;
    }
    return true;
}

static bool replace(const rmh_region_t *region, int protection)
{
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
    return mmap(region->base, region->length, protection, flags, -1, 0) != MAP_FAILED;
}

bool host_map_at(rmh_region_t *region)
{
    if (!replace(region, PROT_READ | PROT_WRITE)) {
        return false;
    }
    region->cookie = region->base;
    return true;
}

void host_abandon_at(const rmh_region_t *region)
{
    if (region->cookie) {
        replace(region, PROT_NONE);
    }
}

void host_finish(const struct placement *asked, rmh_region_t *region)
{
    if (region->cookie) {
        fork_withhold(region);
    }
    if (asked->flags & RMH_PLACE_LAZY &&
        vm_resident(region->base, region->length) < region->length) {
        region->placement |= RMH_PLACE_LAZY;
    }
    if (asked->flags & RMH_PLACE_NO_DUMP &&
        madvise(region->base, region->length, MADV_DONTDUMP) == 0) {
        region->placement |= RMH_PLACE_NO_DUMP;
    }
}

void host_unmap(struct range *range, const rmh_region_t *region)
{
    if (region->placement & RMH_PLACE_EXPANDABLE) {
        range_give_back(range, region->cookie, region->length);
    } else if (region->cookie) {
        munmap(region->cookie, region->length);
    }
}
