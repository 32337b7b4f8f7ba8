/*
 * Pools in a GPU's or a NIC's memory. Each has exactly the length that the cap was charged, and
 * all of a heap's CUDA pools come from one context, whichever thread adds them.
 */
#ifndef ALLOC_UCX_DEVICE_H
#define ALLOC_UCX_DEVICE_H

#include "alloc/memory/source.h"

#include <ucp/api/ucp.h>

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

/* For any region whose memory type is not the host's. */
void ucx_device_unmap(ucp_context_h context, const rmh_region_t *region);

#endif
