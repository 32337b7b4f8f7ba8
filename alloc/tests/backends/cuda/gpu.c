#include "gpu.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"

enum {
    POINTER_MEMORY_TYPE = 2,
    POINTER_DEVICE = 9,
    MEMORY_OF_HOST = 1,
    MEMORY_OF_DEVICE = 2,
    STREAM_NON_BLOCKING = 1,
};

static void *driver;

static void *function(const char *name)
{
    void *found = dlsym(driver, name);
    require(found);
    return found;
}

#define CUDA(name, ...) ((int (*)(__VA_ARGS__))function(#name))

int gpu_open(void)
{
    int count = 0;
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver && CUDA(cuInit, unsigned)(0) == 0) {
        CUDA(cuDeviceGetCount, int *)(&count);
    }
    return count;
}

struct stand_in *gpu_stand_in(void)
{
    return dlsym(driver, "stand_in");
}

/* A device that was used stays in use, as under the CUDA runtime. */
void gpu_use(int device)
{
    void *context;
    if (gpu_current() != NO_DEVICE) {
        require(CUDA(cuCtxPopCurrent_v2, void **)(&context) == 0);
    }
    if (device != NO_DEVICE) {
        require(CUDA(cuDevicePrimaryCtxRetain, void **, int)(&context, device) == 0);
        require(CUDA(cuCtxPushCurrent_v2, void *)(context) == 0);
    }
}

int gpu_current(void)
{
    int device;
    return CUDA(cuCtxGetDevice, int *)(&device) == 0 ? device : NO_DEVICE;
}

static int attribute_of(const void *address, int attribute)
{
    int value;
    int result = CUDA(cuPointerGetAttribute, void *, int, const void *)(&value, attribute, address);
    return result == 0 ? value : NO_DEVICE;
}

int gpu_holding(const void *address)
{
    return attribute_of(address, POINTER_MEMORY_TYPE) == MEMORY_OF_DEVICE
               ? attribute_of(address, POINTER_DEVICE)
               : NO_DEVICE;
}

bool gpu_is_in_use(int device)
{
    unsigned flags;
    int active;
    require(CUDA(cuDevicePrimaryCtxGetState, int, unsigned *, int *)(device, &flags, &active) == 0);
    return active;
}

bool gpu_has_pinned(const void *address)
{
    return attribute_of(address, POINTER_MEMORY_TYPE) == MEMORY_OF_HOST;
}

void *gpu_alloc(size_t length)
{
    void *address;
    require(CUDA(cuMemAlloc_v2, void **, size_t)(&address, length) == 0);
    return address;
}

void gpu_free(void *address)
{
    require(CUDA(cuMemFree_v2, void *)(address) == 0);
}

void gpu_copy(void *to, const void *from, size_t length)
{
    require(CUDA(cuMemcpy, void *, const void *, size_t)(to, from, length) == 0);
    require(CUDA(cuStreamSynchronize, void *)(NULL) == 0);
}

void gpu_fill(void *address, int byte, size_t length)
{
    void *bytes = malloc(length);
    require(bytes);
    gpu_copy(address, memset(bytes, byte, length), length);
    free(bytes);
}

bool gpu_holds_only(const void *address, int byte, size_t length)
{
    unsigned char *bytes = calloc(length, 1);
    require(bytes);
    gpu_copy(bytes, address, length);
    bool only = bytes[0] == byte && memcmp(bytes, bytes + 1, length - 1) == 0;
    free(bytes);
    return only;
}

void *gpu_begin_capture(void)
{
    void *stream;
    require(CUDA(cuStreamCreate, void **, unsigned)(&stream, STREAM_NON_BLOCKING) == 0);
    require(CUDA(cuStreamBeginCapture_v2, void *, int)(stream, CAPTURE_GLOBAL) == 0);
    return stream;
}

bool gpu_end_capture(void *capture)
{
    void *graph;
    bool whole = CUDA(cuStreamEndCapture, void *, void **)(capture, &graph) == 0;
    require(!whole || CUDA(cuGraphDestroy, void *)(graph) == 0);
    require(CUDA(cuStreamDestroy_v2, void *)(capture) == 0);
    return whole;
}

bool gpu_capture_mode_is_global(void)
{
    int mode = CAPTURE_GLOBAL;
    require(CUDA(cuThreadExchangeStreamCaptureMode, int *)(&mode) == 0);
    return mode == CAPTURE_GLOBAL;
}
