/* The host: what this machine and process allow a heap. It only reads, and changes nothing. */
#ifndef TOOLS_HOST_H
#define TOOLS_HOST_H

#include "alloc/backends/ucx/shm.h"

/* The format of a row's label. */
#define LABEL "  %-20s"

/* SIZE_MAX where there is none. */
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

/* What the kernel has charged to this process's locked-memory limit for devices. */
size_t host_pinned(void);

#endif
