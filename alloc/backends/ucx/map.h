/*
 * Mapping and unmapping one range with UCX, as if UCX had no registration cache.
 *
 * A context of the caller's may have such caches, and no flag lets a mapping skip them. They would
 * keep a released pool pinned, with a key that works, and could give a new pool the registration of
 * pages that have gone. So both calls flush them, unless the context is known to have none.
 */
#ifndef ALLOC_UCX_MAP_H
#define ALLOC_UCX_MAP_H

#include <rmaheap.h>
#include <ucp/api/ucp.h>

/* A status of our own: UCX allocated the wrong length, type or alignment, and it was freed again.
 */
#define UNSUITABLE UCS_ERR_CANCELED

/* A placement of our own: UCX allocates at the region's base, over what is mapped there. */
#define PLACE_AT_BASE (UINT64_C(1) << 63)

/* Asks UCX to detect the type. Its own value for "unknown" differs between versions. */
#define DETECT_MEMORY_TYPE ((ucs_memory_type_t)-1)

/* Registers the region's range, or if it has no base, memory of `type` that UCX allocates. */
ucs_status_t ucx_map(ucp_context_h context, uint64_t placement, ucs_memory_type_t type,
                     rmh_region_t *region);

/* Unpins the range and revokes its key, even if the context has a registration cache. */
void ucx_unmap(ucp_context_h context, ucp_mem_h memh);

/* Records why a pool could not be mapped, and returns the matching status. */
rmh_status_t ucx_fail_to_map(size_t length, ucs_status_t cause);

/* Configures a context that is about to open to have no cache, unless a UCX_ variable asks for one.
 */
void ucx_cache_turn_off(ucp_config_t *config, ucp_params_t *params);

#endif
