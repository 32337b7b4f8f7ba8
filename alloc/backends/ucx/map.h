/* One call of ucp_mem_map, with a check that UCX gave what was asked for, and its undoing. */
#ifndef ALLOC_UCX_MAP_H
#define ALLOC_UCX_MAP_H

#include <rmaheap.h>

#include <ucp/api/ucp.h>

/* UCX allocated, but not what was wanted, and has the memory back. */
#define UNSUITABLE UCS_ERR_CANCELED

/* A placement of our own: UCX allocates at the region's base, over what is mapped there. */
#define PLACE_AT_BASE (UINT64_C(1) << 63)

/* A type of our own, since UCX's "unknown" differs between versions: UCX finds out. */
#define DETECT_MEMORY_TYPE ((ucs_memory_type_t)-1)

/* Registers the region's range, or if it has no base, memory of `type` that UCX allocates. */
ucs_status_t ucx_map(ucp_context_h context, uint64_t placement, ucs_memory_type_t type,
                     rmh_region_t *region);

/* Unpins the range and revokes its key, even if the context has a registration cache. */
void ucx_unmap(ucp_context_h context, ucp_mem_h memh);

rmh_status_t ucx_fail_to_map(size_t length, ucs_status_t cause);

#endif
