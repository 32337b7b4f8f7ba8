#include "alloc/base/vm.h"

#include "atomics/bits.h"
#include "atomics/sync.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

size_t vm_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

void *vm_reserve(size_t length)
{
    expects(length != 0);
    void *start = mmap(NULL, length, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    /* One written byte must not make 2 MiB resident. */
    madvise(start, length, MADV_NOHUGEPAGE);
    return start;
}

void vm_release(void *start, size_t length)
{
    expects(start && (uintptr_t)start % vm_page_size() == 0);
    munmap(start, length);
}

void vm_discard(void *start, size_t length)
{
    uintptr_t first = round_up((uintptr_t)start, vm_page_size());
    uintptr_t end = round_down((uintptr_t)start + length, vm_page_size());
    if (first < end) {
        madvise((void *)first, end - first, MADV_DONTNEED);
    }
}

size_t vm_resident(const void *start, size_t length)
{
    unsigned char present[1024];
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t step = sizeof present * 4 * KIB; /* An emulator answers in its host's smaller pages. */
    size_t pages = 0;
    for (size_t done = 0; done < length; done += step) {
        size_t part = min_size(length - done, step);
        if (mincore((char *)start + done, part, present) != 0) {
            return 0;
        }
        for (size_t i = 0; i < divide_up(part, page); i++) {
            pages += present[i] & 1;
        }
    }
    return pages * page;
}

void vm_find_resident(const void *start, size_t length, unsigned char *flags)
{
    expects((uintptr_t)start % vm_page_size() == 0);
    if (mincore((void *)start, length, flags) != 0) {
        memset(flags, 1, divide_up(length, vm_page_size()));
    }
}
