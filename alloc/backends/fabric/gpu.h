/* Registers a range of a CUDA device's memory on a domain that has FI_HMEM. */
#ifndef KINDS_FABRIC_GPU_H
#define KINDS_FABRIC_GPU_H

#include <rdma/fi_domain.h>

#include <stdbool.h>

/*
 * As fi_mr_regattr, for the one range in `request`. With `try_dmabuf` it offers the range as a
 * dma-buf first, and by its address if the driver or the provider has no use for that.
 */
int gpu_register(struct fid_domain *domain, const struct fi_mr_attr *request, uint64_t flags,
                 bool try_dmabuf, struct fid_mr **mr);

#endif
