#include "alloc/remote/owner/ring_space.h"

#include "alloc/base/vm.h"
#include "alloc/memory/pages.h"
#include "alloc/memory/system.h"
#include "atomics/sync.h"

#include <sys/mman.h>
#include <sys/resource.h>

#define SPACE_MIN (4 * MIB)
#define SPACE_MAX (1024 * GIB)

/* Where the space starts if it can. The kernel maps from the top down, so its own choices lie far
 * above. */
#define SECLUDED_START (64 * GIB)

/* The kernel keeps this much free below a mapping that grows down, or more with larger pages. */
#define KERNEL_GAP MIB

enum {
    RANGES_MAX = 24,       /* each at least doubles the space */
    SHARE_OF_LIMIT = 16,   /* a new range takes at most this fraction of what a limit leaves */
    STRICT_OVERCOMMIT = 2, /* under which even untouched memory is charged */
};

/* One reservation. Two empty cuts mark its ends. */
struct ring_range {
    struct ring_cut first;
    struct ring_cut last;
};

/* All under sync_lock(). The cuts form a circle, in the order of the ranges and of addresses. */
static struct {
    struct ring_cut head;
    struct ring_cut *behind; /* the cut whose gap holds `cursor` */
    char *cursor;            /* where the next ring goes, if it fits */
    struct ring_cut *swept;  /* the cut whose gap was emptied last */
    size_t bytes;
    size_t range_count;
    struct ring_range ranges[RANGES_MAX];
} space = {
    .head = {.ends_range = true, .next = &space.head, .previous = &space.head},
    .behind = &space.head,
    .swept = &space.head,
};

static char *map_blank(char *start, size_t length, int flags)
{
    start = mmap(start, length, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    madvise(start, length, MADV_NOHUGEPAGE);
    madvise(start, length, MADV_DONTDUMP);
    return start;
}

/* Empties a range by mapping over it. That frees its page tables and joins its mappings, and the
 * range stays writable throughout. */
static void blank(char *start, const char *end)
{
    expects(start <= end);
    size_t length = (size_t)(end - start);
    if (length != 0 && !map_blank(start, length, MAP_FIXED)) {
        vm_discard(start, length);
    }
}

static void blank_gap_after(const struct ring_cut *cut)
{
    expects(sync_is_locked());
    if (!cut->ends_range) {
        blank(cut->end, cut->next->start);
    }
}

static void insert_after(struct ring_cut *previous, struct ring_cut *cut)
{
    expects(sync_is_locked());
    cut->previous = previous;
    cut->next = previous->next;
    previous->next = cut->next->previous = cut;
}

static size_t limit_on(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

static size_t left_of(size_t limit, const char *path, const char *used)
{
    return limit == SIZE_MAX ? limit : limit - min_size(limit, system_figure("", path, used));
}

/* How much more the process may map. */
static size_t left_by_limits(void)
{
    bool strict = system_figure("", "/proc/sys/vm/overcommit_memory", "") == STRICT_OVERCOMMIT;
    size_t commit_limit = strict ? system_figure("", "/proc/meminfo", "CommitLimit:") : SIZE_MAX;
    return min_size(left_of(commit_limit, "/proc/meminfo", "Committed_AS:"),
                    min_size(left_of(limit_on(RLIMIT_AS), "/proc/self/status", "VmSize:"),
                             left_of(limit_on(RLIMIT_DATA), "/proc/self/status", "VmData:")));
}

/* Adds a range of at least `least` bytes. Without `must`, it keeps within SPACE_MAX and
 * SHARE_OF_LIMIT. */
static bool add_range(size_t least, bool must)
{
    expects(sync_is_locked());
    size_t length = round_up(max_size(least, space.bytes), SPACE_MIN);
    bool allowed =
        must || (space.bytes + length <= SPACE_MAX && length <= left_by_limits() / SHARE_OF_LIMIT);
    char *wanted = (char *)(SECLUDED_START + space.bytes);
    char *start = allowed && space.range_count < RANGES_MAX ? map_blank(wanted, length, 0) : NULL;
    if (!start) {
        return false;
    }
    struct ring_range *range = &space.ranges[space.range_count++];
    range->first = (struct ring_cut){.start = start, .end = start, .secluded = start == wanted};
    range->last =
        (struct ring_cut){.start = start + length, .end = start + length, .ends_range = true};
    insert_after(space.head.previous, &range->first);
    insert_after(&range->first, &range->last);
    space.bytes += length;
    return true;
}

/* Moves the cursor on to a gap with `length` bytes. */
static bool find_gap(size_t length)
{
    bool lapped = false;
    while (space.behind->ends_range ||
           (size_t)(space.behind->next->start - space.cursor) < length) {
        if (space.behind->next == &space.head && !add_range(length, lapped)) {
            if (lapped) {
                return false;
            }
            lapped = true;
        }
        space.behind = space.behind->next;
        space.cursor = space.behind->end;
    }
    return true;
}

void *ring_space_cut(struct ring_cut *cut, size_t length)
{
    expects(length % vm_page_size() == 0);
    size_t page = vm_page_size();
    char *ring = NULL;
    sync_lock();
    if (find_gap(length + 3 * page)) {
        /* On a huge page's boundary, UCX could map a whole one, over the rings that follow. */
        ring = space.cursor + page;
        ring += (uintptr_t)ring % HUGE_PAGE == 0 ? page : 0;
        *cut = (struct ring_cut){
            .start = ring - page, .end = ring + length + page, .secluded = space.behind->secluded};
        insert_after(space.behind, cut);
        space.behind = cut;
        space.cursor = cut->end;
    }
    sync_unlock();
    return ring;
}

void ring_space_give_back(struct ring_cut *cut)
{
    expects(cut->start && !cut->ends_range);
    sync_lock();
    struct ring_cut *previous = cut->previous;
    previous->next = cut->next;
    cut->next->previous = previous;
    space.behind = space.behind == cut ? previous : space.behind;
    blank_gap_after(previous);

    /* Late frees make pages resident, so the other gaps are emptied too, one at a time. */
    space.swept = (space.swept == cut ? previous : space.swept)->next;
    if (space.swept != previous) {
        blank_gap_after(space.swept);
    }
    sync_unlock();
}

bool ring_space_can_guard(const struct ring_cut *cut)
{
    size_t length = (size_t)(cut->end - cut->start);
    return length <= limit_on(RLIMIT_STACK) && (cut->secluded || length <= KERNEL_GAP);
}

/*
 * The page above the ring becomes a stack, which the kernel extends downwards over any hole that is
 * written to. It does so only if the mapping below the hole is a stack too.
 */
void ring_space_guard(const struct ring_cut *cut)
{
    size_t page = vm_page_size();
    map_blank(cut->start, page, MAP_FIXED | MAP_GROWSDOWN);
    map_blank(cut->end - page, page, MAP_FIXED | MAP_GROWSDOWN);
}

void ring_space_unguard(const struct ring_cut *cut)
{
    size_t page = vm_page_size();
    blank(cut->start, cut->start + page);
    blank(cut->end - page, cut->end);
}
