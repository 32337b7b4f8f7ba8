/*
 * UCX's registration caches, which a context of the caller's may have. No flag lets a mapping skip
 * them. They would keep a released pool pinned, with a key that works, and could give a new pool
 * the registration of pages that have gone. A context known to be without a cache is left alone.
 */
#ifndef ALLOC_UCX_CACHE_H
#define ALLOC_UCX_CACHE_H

#include <ucp/api/ucp.h>

/* For a context that the heap opens. The user's UCX_ variables prevail where they can. */
void ucx_cache_turn_off(ucp_config_t *config, ucp_params_t *params);

/* Call it before a range is mapped. It empties the caches if they no longer hear of unmaps. */
void ucx_cache_drop_stale(ucp_context_h context);

/* Call it before a handle is unmapped, so that unmapping unpins it and revokes its key. */
void ucx_cache_evict(ucp_context_h context, ucp_mem_h memh);

#endif
