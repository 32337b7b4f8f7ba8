/* A peer's memory, mapped into this process. A pointer from here is never a device's. */
#ifndef ALLOC_UCX_POINTER_H
#define ALLOC_UCX_POINTER_H

#include <stdint.h>

struct ucp_rkey;

/* What ucp_rkey_ptr gives, or NULL unless the CPU can use it. It makes a system call. */
void *ucx_cpu_pointer(struct ucp_rkey *rkey, uint64_t address);

#endif
