/* Opening and closing the UCX provider. */
#ifndef ALLOC_UCX_H
#define ALLOC_UCX_H

#include "alloc/memory/source.h"

/* Works on `context`, or on a new one if that is NULL, and fills in `provider`. */
rmh_status_t ucx_open(struct source *source, struct ucp_context *context, rmh_provider_t *provider);

/* Whether several threads may register with it. */
rmh_status_t ucx_check_context(struct ucp_context *context);

/* Call it before the first pool. A strict placement is tried on the smallest pool there can be. */
rmh_status_t ucx_place(struct source *source, size_t pool_unit);

/*
 * Whether `provider` is UCX's and gives a device's memory. If so, `fallback` is the one to ask once
 * the device has no room for the least that will do.
 */
bool ucx_fallback(const rmh_provider_t *provider, rmh_provider_t *fallback);

/* Does nothing to a zeroed source. */
void ucx_close(struct source *source);

#endif
