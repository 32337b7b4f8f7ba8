/*
 * Pages of host memory: mapping them, faulting them in, binding them to NUMA nodes and testing
 * access. Where a page cannot be had, each call returns a failure and raises no signal.
 *
 * A set of nodes is a word with one bit for each. Binding needs libnuma, loaded on first use.
 */
#ifndef ALLOC_PAGES_H
#define ALLOC_PAGES_H

#include "atomics/bits.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)

/* Private memory that starts on a huge page's boundary, or NULL. */
void *pages_map(size_t length, int protection);

/* Reserved huge pages, or NULL. */
void *pages_map_huge(size_t length);

/* Whether the CPU can write the pages. It overwrites one byte of each to find out. */
bool pages_are_writable(void *start, size_t length);

/* Faults every page in. Where a touch would raise SIGBUS, it returns false. */
bool pages_populate(void *start, size_t length);

/* Faults in one byte of every HUGE_PAGE. */
bool pages_touch_huge(void *start, size_t length);

/* A thread's memory policy, with room for as many nodes as Linux can have. */
struct node_policy {
    int mode;
    unsigned long nodes[16];
};

/* Loads libnuma, and says whether it is there. */
bool nodes_can_bind(void);

/* The node that this thread is running on, or none if that is not known. */
uint64_t nodes_here(void);

/* True if the kernel confirms that no page of the range lies, or will lie, on another node. */
bool nodes_bind(void *start, size_t length, uint64_t nodes);

/* Binds what this thread faults in from now on. If it returns true, restore `earlier` later. */
bool nodes_bind_thread(uint64_t nodes, struct node_policy *earlier);
void nodes_restore_thread(const struct node_policy *earlier);

/* Has this thread fault pages in on that node while it has room, unless the thread has a policy. */
void nodes_prefer_for_thread(uint64_t node);

/*
 * Whether the CPU can read an address. The kernel tries, so a bad address raises no signal.
 * A futex requeue of no waiters only reads the word. Unlike a pipe it takes no descriptor, and
 * unlike process_vm_readv no sandbox forbids it.
 */
static inline bool cpu_can_read(const void *address)
{
    uint32_t nowhere = 0;
    uintptr_t word = (uintptr_t)address / sizeof nowhere * sizeof nowhere;
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &nowhere, 0) == 0 ||
           errno != EFAULT;
}

#endif
