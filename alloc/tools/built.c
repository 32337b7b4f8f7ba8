/* Which kinds of registration this build has. */
#include "alloc/tools/kinds.h"

const struct kind KINDS[] = {
#ifdef HAVE_VERBS
    {"verbs", probe_verbs},
#else
    {"verbs", NULL},
#endif
#ifdef HAVE_FABRIC
    {"libfabric", probe_fabric},
#else
    {"libfabric", NULL},
#endif
#ifdef HAVE_CUDA
    {"CUDA", probe_cuda},
#else
    {"CUDA", NULL},
#endif
    {NULL, NULL},
};
