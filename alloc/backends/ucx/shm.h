/*
 * The room for shared memory (shm.c), and whether it lets UCX allocate a pool (admit.c).
 *
 * Where it gets no System V memory, UCX writes the whole pool to a file in /dev/shm, and gives up
 * only when that is full. So it may allocate only if it will not come to the file, or if the file
 * leaves room for workers, even after all that other threads and processes are allocating now.
 */
#ifndef ALLOC_UCX_SHM_H
#define ALLOC_UCX_SHM_H

#include <rmaheap.h>
#include <stdbool.h>

/* With less than this free in the directory, UCX from 1.14 allocates nothing there. */
#define SHM_FLOOR ((size_t)16 << 20)

/* The directory of UCX's posix transport: /dev/shm, unless UCX_POSIX_DIR names another. */
const char *shm_directory(void);

/* Each field is SIZE_MAX if the directory has no limit, and 0 if it cannot be read. */
struct shm_space {
    size_t size;
    size_t free;
    size_t spare; /* what pools may take; the rest is kept for UCX's workers */
};

struct shm_space shm_space(void);

/* The bytes that a pool can take in the directory now: its spare space, or the free memory if less.
 */
size_t shm_writable(void);

/* Whether kernel.shmall has room for `length` bytes more. */
bool shm_system_v_has_room(size_t length);

/* Whether the kernel would give a System V segment of that length now. */
bool shm_system_v_grants(size_t length);

/*
 * A reservation tells other threads and processes how much shared memory this thread is about to
 * take. It is a read lock on as many bytes of the directory, at a random offset. So it blocks no
 * one, needs no file, and ends with its process. Of two that overlap in time, at least one sees the
 * other.
 */
struct shm_reservation {
    int directory; /* -1 if it is not open: then nothing is reserved */
};

/* Withdraws the reservation and closes its directory. */
void shm_reservation_close(struct shm_reservation reservation);

/* The kinds of shared memory that a context tries, in order, before it takes private memory. */
enum shm_order {
    SHM_NO_FILE,
    SHM_SYSTEM_V_THEN_FILE,
    SHM_FILE_FIRST,
};

/* It is slow, and its answer never changes, so call it once for a context. */
rmh_status_t ucx_shm_read_order(struct ucp_context *context, enum shm_order *found);

/* Whether UCX may allocate. If so, close the reservation once it has. It may wait for other
 * reservations. */
bool ucx_shm_admit(enum shm_order order, size_t length, struct shm_reservation *reservation);

/* Records that a pool was not admitted, and could not have private memory either. */
rmh_status_t ucx_shm_fail(size_t length);

#endif
