/* UCX's service library keeps its soname but not its ABI, so only the version built for will do. */
#ifndef BENCH_UCS_VERSION_H
#define BENCH_UCS_VERSION_H

#include "harness/skip.h"

#include <ucp/api/ucp.h>

static inline void skip_unless_same_ucx(void)
{
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    ucp_get_version(&major, &minor, &release);
    if (major != UCP_API_MAJOR || minor != UCP_API_MINOR) {
        skip_sample("it was built for another version of UCX");
    }
}

#endif
