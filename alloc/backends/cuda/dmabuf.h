/*
 * A range of a GPU's memory as a dma-buf, which a NIC can register without a peer-memory module.
 * A kind that uses it compiles cuda_dmabuf.c, cuda_context.c and cuda_driver.c into itself.
 */
#ifndef ALLOC_CUDA_DMABUF_H
#define ALLOC_CUDA_DMABUF_H

#include <stddef.h>

/*
 * Returns a descriptor whose offset 0 is `base`, and which the caller closes; a registration holds
 * the dma-buf by itself. Returns -1 if the driver does not offer one: that takes CUDA 11.7, the
 * open kernel module, and a `base` at a page boundary in memory that is not managed. Any thread may
 * call it. It starts CUDA, so call it only for memory that is said to be CUDA's.
 */
int cuda_dmabuf_open(const void *base, size_t length);

#endif
