#include "mappings.h"

#include "atomics/bits.h"
#include "fault.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_KEPT = 32
};

void *__real_vm_reserve(size_t length);
void *__wrap_vm_reserve(size_t length);
void __real_vm_release(void *start, size_t length);

/* The oldest is first. */
static struct mapping {
    void *start;
    size_t length;
} kept[MAX_KEPT];
static size_t kept_count;

static struct mapping withdraw(size_t index)
{
    struct mapping mapping = kept[index];
    memmove(&kept[index], &kept[index + 1], (--kept_count - index) * sizeof *kept);
    return mapping;
}

/* Resident pages stay so. The rest are discarded, since some may be in swap. */
static void zero(char *start, size_t length)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t pages = divide_up(length, page);
    unsigned char *resident = malloc(pages);
    if (!resident || mincore(start, length, resident) != 0) {
        fault("cannot tell which pages of a mapping are resident");
    }
    for (size_t first = 0, end; first < pages; first = end) {
        const unsigned char *other = memchr(resident + first, !resident[first], pages - first);
        end = other ? (size_t)(other - resident) : pages;
        if (resident[first]) {
            memset(start + first * page, 0, (end - first) * page);
        } else {
            madvise(start + first * page, (end - first) * page, MADV_DONTNEED);
        }
    }
    free(resident);
}

void mappings_keep(void *start, size_t length)
{
    if (kept_count == MAX_KEPT) {
        struct mapping oldest = withdraw(0);
        __real_vm_release(oldest.start, oldest.length);
    }
    zero(start, length);
    kept[kept_count++] = (struct mapping){start, length};
}

void *__wrap_vm_reserve(size_t length)
{
    for (size_t i = kept_count; i-- != 0;) {
        if (kept[i].length == length) {
            return withdraw(i).start;
        }
    }
    return __real_vm_reserve(length);
}
