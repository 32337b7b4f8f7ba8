#include "alloc/memory/range.h"

#include "alloc/base/vm.h"
#include "alloc/memory/pages.h"
#include "atomics/bits.h"

#include <sys/mman.h>

#define GRAIN (64 * KIB)
#define RANGE_MIN GIB
#define RANGE_MAX (256 * GIB)

/* Pools of mixed lengths leave gaps between them. */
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

void *range_commit(struct range *range, size_t length)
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

void range_give_back(struct range *range, void *start, size_t length)
{
    /* Mapping over it drops pages, binding and advice in one step, and never opens a hole. */
    if (mmap(start, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
        MAP_FAILED) {
        vm_discard(start, length);
    }
    runs_release(&range->taken, (size_t)((char *)start - range->start) / GRAIN, grains(length));
}
