/*
 * Which CUDA context a call runs in. UCX works in the calling thread's, so the library visits the
 * right one for the length of a call, and leaves the thread with the context that it came with.
 *
 * A visit also puts the thread in CUDA's relaxed capture mode. Otherwise, while any thread captures
 * a graph in global mode, a pin, an allocation or a wait would fail and spoil that capture.
 */
#ifndef ALLOC_CUDA_CONTEXT_H
#define ALLOC_CUDA_CONTEXT_H

#include "atomics/atomic.h"

/* The context that all of a heap's pools come from. Starts zeroed, and is chosen once. */
struct cuda_home {
    atom_u64 context;
    bool retained; /* it is the primary context of `device`, and we hold a reference */
    int device;
};

/* A visit starts zeroed, and needs cuda_leave() even after a failure to enter. */
struct cuda_visit {
    bool relaxed;
    int earlier_mode; /* of capture, if `relaxed` */
    bool entered;
    bool retained; /* it holds a reference to the primary context of `device` */
    int device;
};

/* For a home that no other thread knows yet: chooses this thread's context, if it has one. */
void cuda_home_open(struct cuda_home *home);

/* Drops the home's reference to its context, if it has one, and zeroes the home. */
void cuda_home_close(struct cuda_home *home);

/* The next three return a CUresult, and need cuda_driver(). */

/* This thread's device, or else the first that is in use, or else the first. */
int cuda_default_device(int *device);

/* A home that is not chosen becomes this thread's context, or else the default device's primary. */
int cuda_enter_home(struct cuda_home *home, struct cuda_visit *visit);

int cuda_enter_primary(int device, struct cuda_visit *visit);

/* Enters the context that owns `address`. If CUDA does not know the address, it only relaxes the
 * capture mode. */
void cuda_enter_context_of(const void *address, struct cuda_visit *visit);

/* Relaxes the capture mode, and enters no context. Does nothing without a driver. */
void cuda_relax(struct cuda_visit *visit);

void cuda_leave(const struct cuda_visit *visit);

/*
 * Exports a range of a GPU's memory as a dma-buf, which a NIC can register without a peer-memory
 * module. Returns a descriptor whose offset 0 is `base`, and which the caller closes; a
 * registration holds the dma-buf by itself. Returns -1 if the driver does not offer one: that takes
 * CUDA 11.7, the open kernel module, and a `base` at a page boundary in memory that is not managed.
 * Any thread may call it. It starts CUDA, so call it only for memory that is said to be CUDA's.
 */
int cuda_dmabuf_open(const void *base, size_t length);

#endif
