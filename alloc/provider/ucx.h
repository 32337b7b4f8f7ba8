/* The UCX provider: each pool is one ucp_mem_map, with its key packed once. */
#ifndef ALLOC_UCX_H
#define ALLOC_UCX_H

#include <rmaheap.h>

#include <stdbool.h>

struct ucx_source {
    struct ucp_context *context;
    bool owns_context;
};

/* Works on `context`, or on a new one if that is NULL, and fills in `provider`. */
rmh_status_t ucx_open(struct ucx_source *source, struct ucp_context *context,
                      rmh_provider_t *provider);

/* Does nothing to a zeroed source. */
void ucx_close(struct ucx_source *source);

#endif
