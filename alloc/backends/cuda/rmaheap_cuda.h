/*
 * Pools as CUDA's pinned host memory, for every context. See docs/providers.md.
 *
 * Link librmaheap-cuda, which loads the driver at run time and needs no part of CUDA to build. Any
 * thread may grow or trim the heap, even while a graph is being captured, and keeps the context and
 * the capture mode that it had.
 */
#ifndef RMAHEAP_CUDA_H
#define RMAHEAP_CUDA_H

#include <rmaheap.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum {
    /* The keys' `local_key` is the CUdeviceptr of the region's first byte, for kernels. */
    RMH_CUDA_DEVICE_MAP = 1 << 0,
};

/*
 * A flag that names the device whose primary context holds the pins. Without it, that is the
 * calling thread's device, or else the first that is in use, or else the first.
 */
#define RMH_CUDA_DEVICE(ordinal) (((unsigned)(ordinal) + 1) << 16)

/*
 * Fills in a registration, which needs no release. RMH_ERR_UNSUPPORTED without a driver or any
 * device. Do not reset the device while the heap has pools.
 */
rmh_status_t rmh_cuda_registration(unsigned flags, rmh_registration_t *registration);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
