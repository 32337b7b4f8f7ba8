/* The transports that UCX chose for an endpoint. */
#ifndef BLOB_LANES_H
#define BLOB_LANES_H

#include <ucp/api/ucp.h>

typedef struct lanes {
    char names[512]; /* each after a space, the main lane's first: " sysv/memory tcp/lo" */
} lanes_t;

/* No names if memory runs out. */
lanes_t lanes_of(ucp_ep_h endpoint);

#endif
