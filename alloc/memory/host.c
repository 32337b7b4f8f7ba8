#include "alloc/memory/host.h"

#include "alloc/base/vm.h"
#include "alloc/memory/crew.h"
#include "alloc/memory/fork.h"
#include "alloc/memory/pages.h"
#include "atomics/sync.h"

#include <sys/mman.h>

#define GRAIN (64 * KIB)
#define RANGE_MIN GIB
#define RANGE_MAX (256 * GIB)

/* The range is this many times the cap, since pools of mixed lengths leave gaps. */
enum {
    RANGE_PER_CAP = 4
};

static size_t grains(size_t length)
{
    return round_up(length, GRAIN) / GRAIN;
}

static size_t bitmap_bytes(size_t length)
{
    return divide_up(grains(length), WORD_BITS) * sizeof(atom_u64);
}

void range_open(struct range *range, size_t max_bytes)
{
    expects(!range->start);
    size_t length = round_up(min_size(max_bytes * RANGE_PER_CAP, RANGE_MAX), RANGE_MIN);
    atom_u64 *bitmap = vm_reserve(bitmap_bytes(length));
    if (!bitmap) {
        return;
    }
    range->start = pages_map(length, PROT_NONE);
    if (!range->start) {
        vm_release(bitmap, bitmap_bytes(length));
        return;
    }
    range->length = length;
    range->taken = (struct runs){bitmap, grains(length)};
}

void range_close(struct range *range)
{
    if (range->start) {
        munmap(range->start, range->length);
        vm_release(range->taken.words, bitmap_bytes(range->length));
    }
}

static void range_give_back(struct range *range, void *start, size_t length)
{
    expects((char *)start >= range->start &&
            (char *)start + length <= range->start + range->length);
    /* Mapping over it drops pages, binding and advice in one step, and never opens a hole. */
    if (mmap(start, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
        MAP_FAILED) {
        vm_discard(start, length);
    }
    runs_release(&range->taken, (size_t)((char *)start - range->start) / GRAIN, grains(length));
}

/* Returns untouched, writable memory, or NULL if the range has no room. */
static void *range_commit(struct range *range, size_t length)
{
    if (length > range->length) {
        return NULL;
    }
    size_t alignment = length % HUGE_PAGE == 0 ? grains(HUGE_PAGE) : 1;
    size_t first = runs_claim(&range->taken, grains(length), alignment);
    if (first == NOT_FOUND) {
        return NULL;
    }
    char *start = range->start + first * GRAIN;
    if (mprotect(start, length, PROT_READ | PROT_WRITE) != 0) {
        range_give_back(range, start, length);
        return NULL;
    }
    return start;
}

/* A slice takes long enough to be worth a thread, and splits no huge page. */
#define SLICE_UNIT (4 * HUGE_PAGE)

struct slices {
    bool (*fault)(void *start, size_t length);
    char *start;
    size_t length;
    size_t step;
};

static rmh_status_t fault_slice(void *context, size_t index)
{
    const struct slices *slices = context;
    size_t offset = index * slices->step;
    expects(offset < slices->length);
    return slices->fault(slices->start + offset, min_size(slices->step, slices->length - offset))
               ? RMH_OK
               : RMH_ERR_NO_MEMORY;
}

static bool fault_in_slices(bool (*fault)(void *, size_t), void *start, size_t length)
{
    struct slices slices = {fault, start, length,
                            round_up(divide_up(length, CREW_MAX), SLICE_UNIT)};
    uint64_t done;
    return crew_run(divide_up(length, slices.step), fault_slice, &slices, &done) == RMH_OK;
}

bool host_populate(void *start, size_t length)
{
    return fault_in_slices(pages_populate, start, length);
}

/* Touches one byte in every 2 MiB. The whole range is then resident only if its pages are huge. */
static bool make_huge(void *start, size_t length)
{
    return length % HUGE_PAGE == 0 && madvise(start, length, MADV_HUGEPAGE) == 0 &&
           vm_resident(start, length) == 0 && fault_in_slices(pages_touch_huge, start, length) &&
           vm_resident(start, length) == length;
}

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
    /* Fault them in now: the kernel reserves huge pages on any node, and ours may have none. */
    if (!host_populate(start, region->length)) {
        munmap(start, region->length);
        return false;
    }
    region->base = region->cookie = start;
    region->placement = RMH_PLACE_HUGE | bound | (asked->flags & RMH_PLACE_PREFAULT);
    return true;
}

bool host_map(const struct placement *asked, struct range *range, rmh_region_t *region)
{
    expects(region->length != 0 && !region->cookie);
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
    if (asked->flags & PLACE_ANY_HUGE && make_huge(start, length)) {
        region->placement |= RMH_PLACE_TRANSPARENT_HUGE;
    }
    if (asked->flags & RMH_PLACE_PREFAULT && host_populate(start, length)) {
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
    expects(region->base && !region->cookie);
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
    expects(!region->cookie || region->cookie == region->base);
    if (region->placement & RMH_PLACE_EXPANDABLE) {
        range_give_back(range, region->cookie, region->length);
    } else if (region->cookie) {
        munmap(region->cookie, region->length);
    }
}
