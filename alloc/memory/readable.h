/* Whether the CPU can read an address. The kernel tries it, so a wrong guess is no fault. */
#ifndef ALLOC_READABLE_H
#define ALLOC_READABLE_H

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * A requeue of no waiters only compares the word. Unlike a pipe it takes no descriptor, and unlike
 * process_vm_readv no sandbox forbids it.
 */
static inline bool cpu_can_read(const void *address)
{
    uint32_t nowhere = 0;
    uintptr_t word = (uintptr_t)address / sizeof nowhere * sizeof nowhere;
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &nowhere, 0) == 0 ||
           errno != EFAULT;
}

#endif
