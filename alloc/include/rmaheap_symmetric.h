/*
 * A symmetric heap: one range of offsets that a group of ranks shares. See docs/remote.md.
 *
 *   | collective part: every rank has a copy | rank 0's slice | rank 1's slice | ...
 *
 * Every rank makes the collective calls in the same order and with the same arguments. Each one
 * flushes the ranks' workers and returns the same status everywhere; after a
 * failure the ranks are still in step. No other call on the symmetric heap or its worker may
 * overlap one. The other calls are local and take constant time.
 */
#ifndef RMAHEAP_SYMMETRIC_H
#define RMAHEAP_SYMMETRIC_H

#include <rmaheap_remote.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct rmh_symmetric rmh_symmetric_t;

/*
 * Gathers `length` bytes from every rank into `all`, in order of rank. While it waits it must
 * progress `worker`, unless that is NULL: other ranks' transfers may depend on it.
 */
typedef rmh_status_t rmh_allgather_fn(void *context, const void *mine, void *all, size_t length,
                                      struct ucp_worker *worker);

enum {
    RMH_SYMMETRIC_GRAIN = 2 << 20, /* the sizes of parts are rounded up to it; the most alignment */
    RMH_SAME_ADDRESS = 1 << 8,     /* a flag: the range starts at one address on every rank */

    /* Answers of rmh_symmetric_owner. */
    RMH_EVERY_RANK = -1,
    RMH_NO_RANK = -2,
};

/* Zero means the default. The fields from `initial_bytes` on must be the same on every rank. */
typedef struct rmh_symmetric_config {
    size_t struct_size; /* sizeof(rmh_symmetric_config_t) */
    int rank;
    int ranks;
    rmh_allgather_fn *allgather;
    void *allgather_context;
    struct ucp_context *ucp_context; /* as in rmh_config_t; default: new */

    size_t initial_bytes; /* of the collective part, to register at creation; default: 0 */
    size_t max_bytes;     /* that it may grow to; default: 16 GiB, or initial_bytes if more */
    size_t slice_bytes;   /* of each rank's own slice; default: no slices */
    size_t max_loans;     /* blocks of a slice that one rank may hold on loan; default: no loans */
    void *address;        /* where the range starts; implies RMH_SAME_ADDRESS; default: anywhere */
    uint64_t flags;       /* RMH_SAME_ADDRESS */
    uint64_t placement;   /* RMH_PLACE_LAZY, RMH_PLACE_PREFAULT, RMH_PLACE_GROUP */
} rmh_symmetric_config_t;

/* Collective calls. */

rmh_status_t rmh_symmetric_create(const rmh_symmetric_config_t *config,
                                  rmh_symmetric_t **symmetric);

/* RMH_ERR_BUSY if a collective block, or one in any slice, is live, unless RMH_FORCE. */
rmh_status_t rmh_symmetric_destroy(rmh_symmetric_t *symmetric, unsigned flags);

/* Gives each rank its copy of a block, and grows if it must. Takes RMH_ZERO and RMH_NO_WAIT. */
rmh_status_t rmh_symmetric_alloc(rmh_symmetric_t *symmetric, size_t size, size_t alignment,
                                 unsigned flags, rmh_block_t *block);

/* As rmh_realloc: every rank's copy keeps its contents, in place if there is room. */
rmh_status_t rmh_symmetric_realloc(rmh_symmetric_t *symmetric, void *address, size_t size,
                                   size_t alignment, unsigned flags, rmh_block_t *block);

rmh_status_t rmh_symmetric_free(rmh_symmetric_t *symmetric, void *address);

/* Adds a pool of `bytes` to the collective part on every rank, or on none. */
rmh_status_t rmh_symmetric_grow(rmh_symmetric_t *symmetric, size_t bytes);

/* Returns once every rank has called it and all their transfers have arrived. */
rmh_status_t rmh_symmetric_barrier(rmh_symmetric_t *symmetric);

/* Translation. */

/* The offset of one of this rank's addresses, or UINT64_MAX if it is outside the range. */
uint64_t rmh_symmetric_offset(const rmh_symmetric_t *symmetric, const void *address);

/* The reverse, or NULL. An address in another rank's slice is only a name: resolve it. */
void *rmh_symmetric_address(const rmh_symmetric_t *symmetric, uint64_t offset);

/* The rank whose slice holds `offset`, RMH_EVERY_RANK in the collective part, or RMH_NO_RANK. */
int rmh_symmetric_owner(const rmh_symmetric_t *symmetric, uint64_t offset);

/* Resolves exactly `length` bytes at `offset` on `rank`, all in one of that rank's pools. */
rmh_status_t rmh_symmetric_resolve(const rmh_symmetric_t *symmetric, int rank, uint64_t offset,
                                   size_t length, rmh_target_t *target);

/* The parts, which belong to the symmetric heap. Each is NULL if there is no such thing. */

struct ucp_worker *rmh_symmetric_worker(const rmh_symmetric_t *symmetric);
struct ucp_ep *rmh_symmetric_endpoint(const rmh_symmetric_t *symmetric, int rank);

/* This rank's slice, as a heap that any thread may allocate from at any time. */
rmh_heap_t *rmh_symmetric_slice(const rmh_symmetric_t *symmetric);

/* For rmh_lend, to lend a block of this rank's slice to `rank`. */
rmh_peer_t *rmh_symmetric_peer(const rmh_symmetric_t *symmetric, int rank);

/* For rmh_resolve and rmh_remote_free, on a block that `rank` has lent. */
rmh_remote_t *rmh_symmetric_remote(const rmh_symmetric_t *symmetric, int rank);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
