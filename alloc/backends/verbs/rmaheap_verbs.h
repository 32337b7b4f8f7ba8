/*
 * libibverbs: pools registered on the caller's protection domains, and frees over its queue pairs.
 * See docs/providers.md. Link with rmaheap-verbs.
 *
 * The caller owns every domain and queue pair. This library makes only memory regions.
 */
#ifndef RMAHEAP_VERBS_H
#define RMAHEAP_VERBS_H

#include <rmaheap_remote.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct ibv_pd;
struct ibv_qp;

/*
 * Fills in a registration with `pd`, which outlives the heap. `access` is the pools' IBV_ACCESS_
 * flags; a peer's ring gets local and remote write alone. Its keys have the ibv_mr as `handle`, the
 * lkey as `local_key` and the rkey as `remote_key`. Under IBV_ACCESS_ZERO_BASED `remote_base` is 0,
 * and both keys take offsets into the pool; siw refuses that flag. A CUDA pool is registered
 * through dma-buf where that works, and its ibv_mr's `addr` is then 0: use the region's `base`.
 */
rmh_status_t rmh_verbs_registration(struct ibv_pd *pd, unsigned access,
                                    rmh_registration_t *registration);

/*
 * A table whose frees go by `qp`, which outlives it, and leads to a queue pair in the domain of
 * that registration of the owner's. It must be IBV_QPT_RC, with 8 bytes of inline data. It may
 * still be connecting. EFA and Omni-Path have no such queue pair, and free through libfabric.
 *
 * Each rmh_remote_free that returns RMH_OK has posted one RDMA write, whose completion has `wr_id`
 * and is the caller's to poll. RMH_ERR_AGAIN means poll and repeat.
 *
 * Free a block only after your RDMA writes to it have completed: a device may place posted writes
 * out of order. Reads and atomics on `qp` need only have been posted, since the free is fenced.
 */
rmh_status_t rmh_verbs_remote_create(struct ibv_qp *qp, size_t registration, uint64_t wr_id,
                                     rmh_remote_t **remote);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
