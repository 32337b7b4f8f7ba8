/* Address space for sparse metadata: it reads as zero, and costs memory only where written. */
#ifndef ALLOC_VM_H
#define ALLOC_VM_H

#include <stddef.h>

size_t vm_page_size(void);

/* Maps `length` bytes, or returns NULL if the system refuses. */
void *vm_reserve(size_t length);
void vm_release(void *start, size_t length);

/* Gives back the whole system pages inside a range, which then read as zero. */
void vm_discard(void *start, size_t length);

/* How much of a reserved range is in memory, or 0 if the kernel will not say. */
size_t vm_resident(const void *start, size_t length);

/* Sets bit 0 of a flag for each system page of a range that is in memory, or that may be. */
void vm_find_resident(const void *start, size_t length, unsigned char *flags);

#endif
