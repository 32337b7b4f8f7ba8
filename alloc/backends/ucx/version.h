/*
 * The UCX that is running, which need not be the one whose headers the library was built with.
 *
 * Memory types are only ever added, so each keeps its number, but UCS_MEMORY_TYPE_UNKNOWN,
 * UCS_MEMORY_TYPE_LAST and the length of UCX's table of names move. The library uses none of those.
 */
#ifndef ALLOC_UCX_VERSION_H
#define ALLOC_UCX_VERSION_H

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* UCS_MEMORY_TYPE_RDMA. Before UCX 1.16 this number means "unknown". */
#define NIC_MEMORY 5

static inline bool ucx_is_at_least(unsigned major, unsigned minor)
{
    unsigned running_major, running_minor, release;
    ucp_get_version(&running_major, &running_minor, &release);
    return running_major != major ? running_major > major : running_minor >= minor;
}

#endif
