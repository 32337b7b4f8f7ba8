/* The host: what this machine and process allow a heap. It only reads, and changes nothing. */
#ifndef TOOLS_HOST_H
#define TOOLS_HOST_H

#include "alloc/backends/ucx/shm.h"

/* The format of a row's label. */
#define LABEL "  %-20s"

/* A limit that is not set is SIZE_MAX. */
struct limits {
    size_t locked;
    size_t cgroup;
    size_t segment_bytes;  /* kernel.shmmax */
    size_t system_v_bytes; /* kernel.shmall */
    size_t segments;       /* kernel.shmmni */
    struct shm_space directory;
};

/* The kernel's files are read below `root`, which is "" except in tests. */
struct limits host_limits(const char *root);

void host_print(const struct limits *limits);

/* The bytes that devices have pinned for this process, which count against its locked limit. */
size_t host_pinned(void);

#endif
