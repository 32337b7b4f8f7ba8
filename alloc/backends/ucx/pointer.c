#include "alloc/backends/ucx/pointer.h"

#include "alloc/memory/readable.h"

#include <ucp/api/ucp.h>

/* UCX maps a peer's GPU memory too, and has no call that tells a key's memory type. */
void *ucx_cpu_pointer(struct ucp_rkey *rkey, uint64_t address)
{
    void *pointer;
    return ucp_rkey_ptr(rkey, address, &pointer) == UCS_OK && cpu_can_read(pointer) ? pointer
                                                                                    : NULL;
}
