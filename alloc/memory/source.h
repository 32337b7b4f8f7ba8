/* Where the library's own providers get memory. Once set, each part stays while the heap lives. */
#ifndef ALLOC_SOURCE_H
#define ALLOC_SOURCE_H

#include "alloc/backends/cuda/context.h"
#include "alloc/memory/fork.h"
#include "alloc/memory/placement.h"
#include "alloc/memory/range.h"

#include <stdbool.h>

struct source {
    struct ucp_context *context; /* NULL under RMH_NO_UCX */
    bool owns_context;
    struct placement placement;
    struct range range;
    struct cuda_home cuda;
    struct fork_watch fork; /* of whatever holds the regions, even if they are a provider's */
};

#endif
