/*
 * Large pages: preloaded, this makes memory calls behave as on a kernel whose pages are PAGE bytes.
 *
 * Mappings are aligned to that size, and lengths rounded up to it. An address that such a kernel
 * would refuse ends the program, since the library ignores the result of some of these calls.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

long __sysconf(int name); /* NOLINT(bugprone-reserved-identifier): glibc's other name for it */

static size_t whole_pages(size_t length)
{
    return (length + PAGE - 1) / PAGE * PAGE;
}

static const void *aligned(const void *start, const char *call)
{
    if ((uintptr_t)start % PAGE != 0) {
        fprintf(stderr, "%s(%p) would fail with pages of %d bytes\n", call, start, PAGE);
        abort();
    }
    return start;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
long sysconf(int name)
{
    return name == _SC_PAGESIZE ? PAGE : __sysconf(name);
}

static char *reserve(void *hint, size_t length)
{
    return (char *)syscall(SYS_mmap, hint, length, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
}

static char *find_room(void *hint, size_t length)
{
    char *exact = reserve(hint, length);
    if (exact == MAP_FAILED || (uintptr_t)exact % PAGE == 0) {
        return exact;
    }
    syscall(SYS_munmap, exact, length);
    char *wide = reserve(NULL, length + PAGE);
    if (wide == MAP_FAILED) {
        return wide;
    }
    size_t head = whole_pages((uintptr_t)wide) - (uintptr_t)wide;
    if (head != 0) {
        syscall(SYS_munmap, wide, head);
    }
    syscall(SYS_munmap, wide + head + length, PAGE - head);
    return wide + head;
}

void *mmap(void *start, size_t length, int protection, int flags, int file, off_t offset)
{
    length = whole_pages(length);
    if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_HUGETLB)) {
        return (void *)syscall(SYS_mmap, aligned(start, "mmap"), length, protection, flags, file,
                               offset);
    }
    char *room = find_room(start, length);
    if (room == MAP_FAILED) {
        return room;
    }
    void *got =
        (void *)syscall(SYS_mmap, room, length, protection, flags | MAP_FIXED, file, offset);
    if (got == MAP_FAILED) {
        munmap(room, length);
    }
    return got;
}

int munmap(void *start, size_t length)
{
    return (int)syscall(SYS_munmap, aligned(start, "munmap"), whole_pages(length));
}

int mprotect(void *start, size_t length, int protection)
{
    return (int)syscall(SYS_mprotect, aligned(start, "mprotect"), whole_pages(length), protection);
}

int madvise(void *start, size_t length, int advice)
{
    return (int)syscall(SYS_madvise, aligned(start, "madvise"), whole_pages(length), advice);
}

/* A large page is resident if the first real page in it is. */
int mincore(void *start, size_t length, unsigned char *states)
{
    const char *first = aligned(start, "mincore");
    for (size_t i = 0; i * PAGE < length; i++) {
        if (syscall(SYS_mincore, first + i * PAGE, 1UL, &states[i]) != 0) {
            return -1;
        }
    }
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
