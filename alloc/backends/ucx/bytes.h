/*
 * Copying and zeroing for the UCX provider. The CPU touches only the host's memory. A GPU's goes
 * through a UCX transfer, and whatever UCX would touch with the CPU is refused.
 */
#ifndef ALLOC_UCX_BYTES_H
#define ALLOC_UCX_BYTES_H

#include <rmaheap.h>
#include <ucp/api/ucp.h>

/* The provider's hooks; `opaque` is its struct source. */
rmh_status_t ucx_copy(void *opaque, const rmh_block_t *to, const rmh_block_t *from, size_t length);
rmh_status_t ucx_zero(void *opaque, const rmh_block_t *block, size_t length);

/* Writes through a UCX transfer to this process, and waits for it. A NULL `from` writes zeros. */
ucs_status_t ucx_loop_write(ucp_context_h context, const rmh_block_t *to, const void *from,
                            size_t length);

#endif
