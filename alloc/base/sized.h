/*
 * Versions: a program may have been built with older or newer headers than the library. It can ask
 * for the library's version, and each public struct opens with its `struct_size`, so that neither
 * side reads or writes a field that the other lacks.
 */
#ifndef ALLOC_SIZED_H
#define ALLOC_SIZED_H

#include <rmaheap.h>

/* Copies the caller's struct in. Fields that it lacks become 0; those that we lack must be 0. */
rmh_status_t sized_read(const char *type, void *ours, size_t our_size, const void *theirs);

/* Copies our struct out, as far as the caller's reaches. Fields that we lack become 0. */
rmh_status_t sized_write(const char *type, const void *ours, size_t our_size, void *theirs);

#endif
