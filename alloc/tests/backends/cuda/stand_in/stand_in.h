/*
 * A stand-in for NVIDIA's libraries, with as much of them as UCX 1.14 to 1.22 and the tests call.
 *
 * It has two devices, whose memory faults if the CPU touches it. A call that needs a context fails
 * on a thread that has none. Work is done at once, so it shows nothing about streams or timing.
 */
#ifndef RMH_TEST_STAND_IN_H
#define RMH_TEST_STAND_IN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DEVICES = 2
};

/* CUresult */
enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
    ALREADY_REGISTERED = 712,
    NOT_REGISTERED = 713,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
};

/* CUstreamCaptureMode */
enum {
    CAPTURE_GLOBAL = 0,
    CAPTURE_RELAXED = 2,
};

/* A function that only has to exist. It ignores whatever it is passed. */
#define ANSWER(name, result)                                                                       \
    int name(void)                                                                                 \
    {                                                                                              \
        return result;                                                                             \
    }

/* How the devices behave, and what they hold. Tests find `stand_in` with dlsym. */
struct stand_in {
    size_t capacity;     /* of each device */
    size_t offset;       /* of each cuMemAlloc, from a page boundary */
    bool fabric;         /* cuMemCreate works, so UCX 1.18 and later round up to 2 MiB */
    bool dmabuf;         /* cuMemGetHandleForAddressRange works */
    int failure;         /* if not 0, what every allocation and every pin returns */
    int map_failure;     /* the same for a device pointer to pinned memory */
    int context_failure; /* and for a reference to a primary context */
    int unpin_failure;   /* and for every unpin */
    size_t used[DEVICES];
    size_t pinned; /* bytes of host memory that are registered */
};

extern struct stand_in stand_in;

/* The calling thread's device, or -1. */
int stand_in_device(void);
void *stand_in_context(int device);

/* For a call that a graph capture forbids: SUCCESS if it may go ahead. */
int stand_in_unsafe_call(void);

/* Copies between any two kinds of memory. */
int stand_in_copy(uint64_t to, uint64_t from, size_t length);

#endif
