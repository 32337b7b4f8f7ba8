/*
 * The UCX provider: a source whose pools UCX registers, each with its key packed once. This header
 * needs none of UCX's, and absent.c defines what setup calls in a build without UCX.
 */
#ifndef ALLOC_UCX_PROVIDER_H
#define ALLOC_UCX_PROVIDER_H

#include "alloc/memory/source.h"

/* Works on `context`, or on a new one if that is NULL. Call source_close() even after a failure. */
rmh_status_t ucx_open(struct source *source, struct ucp_context *context);

/* Returns NULL for a source that ucx_open() has not opened. */
struct ucp_context *ucx_context(const struct source *source);

/* Fails unless several threads may register with the context at once. */
rmh_status_t ucx_check_context(struct ucp_context *context);

/*
 * Has UCX allocate a pool over addresses that the caller has reserved. Releasing it unmaps them,
 * and so may a failure. Release a region that has a `memh`, even after a failure. Of the source's
 * placements, only RMH_PLACE_LAZY, RMH_PLACE_PREFAULT and RMH_PLACE_GROUP apply.
 */
rmh_status_t ucx_acquire_at(struct source *source, void *address, size_t length,
                            rmh_region_t *region);

/* The provider's hook; `opaque` is its source. */
void ucx_release(void *opaque, const rmh_region_t *region);

/* Registers a range that exists, and fills in the region's handle, key and memory type. */
rmh_status_t ucx_register(struct ucp_context *context, rmh_region_t *region);

/* Ends a registration. Memory that UCX or CUDA allocated for the region goes with it. */
void ucx_deregister(struct ucp_context *context, const rmh_region_t *region);

#endif
