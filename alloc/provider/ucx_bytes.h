/*
 * Copying and zeroing for the UCX provider. The CPU touches host memory freely, a NIC's memory only
 * in whole aligned words, and a GPU's never: that goes through a UCX transfer.
 */
#ifndef ALLOC_UCX_BYTES_H
#define ALLOC_UCX_BYTES_H

#include <rmaheap.h>

/* The provider's hooks; `opaque` is its struct ucx_source. */
rmh_status_t ucx_copy(void *opaque, const rmh_block_t *to, const rmh_block_t *from, size_t length);
rmh_status_t ucx_zero(void *opaque, const rmh_block_t *block, size_t length);

#endif
