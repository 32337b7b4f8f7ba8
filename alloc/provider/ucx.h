/* The UCX provider: its context and placement, which stay as they are while the heap lives. */
#ifndef ALLOC_UCX_H
#define ALLOC_UCX_H

#include "alloc/provider/placement.h"
#include "alloc/provider/range.h"

#include <stdbool.h>

struct ucx_source {
    struct ucp_context *context;
    bool owns_context;
    struct placement placement;
    struct range range;
};

/* Works on `context`, or on a new one if that is NULL, and fills in `provider`. */
rmh_status_t ucx_open(struct ucx_source *source, struct ucp_context *context,
                      rmh_provider_t *provider);

/* Call it before the first pool. A strict placement is tried on the smallest pool there can be. */
rmh_status_t ucx_place(struct ucx_source *source, struct placement placement, size_t max_bytes,
                       size_t pool_unit);

/* Does nothing to a zeroed source. */
void ucx_close(struct ucx_source *source);

#endif
