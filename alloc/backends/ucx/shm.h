/*
 * Whether UCX may allocate a pool.
 *
 * Where it gets no System V memory, UCX writes the whole pool to a file in /dev/shm, and gives up
 * only when that is full. So it may allocate only if it will not come to the file, or if the file
 * leaves room for workers, even after all that other threads and processes are allocating now.
 */
#ifndef ALLOC_UCX_SHM_H
#define ALLOC_UCX_SHM_H

#include "alloc/memory/claim.h"

#include <rmaheap.h>
#include <stdbool.h>

/* If it says yes, close the claim once UCX has allocated. It may wait for others' claims. */
bool ucx_shm_admit(struct ucp_context *context, size_t length, struct claim *claim);

/* For a pool that was not admitted, and cannot have private memory either. */
rmh_status_t ucx_shm_fail(size_t length);

#endif
