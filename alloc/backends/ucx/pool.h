/*
 * The memory of a UCX pool: the host's (host.c) or a device's (device.c). Each pool is one
 * ucp_mem_map, and carries a placement flag only after the kernel or UCX has confirmed it.
 */
#ifndef ALLOC_UCX_POOL_H
#define ALLOC_UCX_POOL_H

#include "alloc/backends/cuda/context.h"
#include "alloc/backends/ucx/shm.h"
#include "alloc/memory/source.h"

#include <ucp/api/ucp.h>

/* The backend of a source that ucx_open() has opened. */
struct ucx {
    ucp_context_h context;
    bool owns_context;
    enum shm_order shm_order;
    struct cuda_home cuda;
};

static inline struct ucx *ucx_of(const struct source *source)
{
    expects(source->backend);
    return source->backend;
}

/* Maps host memory for a region that has only its `length`. It does not pack the key. */
rmh_status_t ucx_host_map(struct source *source, const struct placement *asked,
                          rmh_region_t *region);

/*
 * Maps host memory over the addresses at the region's `base`, which the caller has reserved. If the
 * region has a `memh` after a failure, the caller must release it.
 */
rmh_status_t ucx_host_map_at(const struct ucx *ucx, uint64_t asked, rmh_region_t *region);

static inline bool is_cuda_memory(uint64_t type)
{
    return type == UCS_MEMORY_TYPE_CUDA || type == UCS_MEMORY_TYPE_CUDA_MANAGED;
}

/* Whether the context has a transport for a GPU's memory of this type. */
bool ucx_knows_type(ucp_context_h context, uint64_t type);

/* Whether the placement names a device, and this UCX may have one. */
bool ucx_has_device(const struct source *source);

/* Fills in a region that has only its length. RMH_ERR_NO_MEMORY means that the device lacks it. */
rmh_status_t ucx_device_map(struct source *source, rmh_region_t *region);

/* Unmaps a region whose memory type is not the host's, and frees what CUDA allocated for it. */
void ucx_device_unmap(ucp_context_h context, const rmh_region_t *region);

#endif
