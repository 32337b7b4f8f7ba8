/*
 * The room for shared memory: in System V, and in the directory of UCX's posix transport.
 * Asking uses no memory.
 */
#ifndef ALLOC_SHM_H
#define ALLOC_SHM_H

#include <stdbool.h>
#include <stddef.h>

/* With less than this free in the directory, UCX from 1.14 allocates nothing there. */
#define SHM_FLOOR ((size_t)16 << 20)

/* /dev/shm, unless UCX is told otherwise. */
const char *shm_directory(void);

/* All of these are SIZE_MAX if it has no limit, and 0 if it cannot be seen. */
struct shm_space {
    size_t size;
    size_t free;
    size_t spare; /* what pools may take; the rest is kept for UCX's workers */
};

struct shm_space shm_space(void);

/* What can be written there now: the spare space, as far as there is memory behind it. */
size_t shm_writable(void);

/* Whether kernel.shmall has room for `length` bytes more. */
bool shm_system_v_has_room(size_t length);

/* Whether the kernel would give a System V segment of that length now. */
bool shm_system_v_grants(size_t length);

#endif
