/*
 * The CUDA driver, loaded at its first use and never unloaded. Building needs no part of CUDA.
 *
 * Each function returns a CUresult, which is 0 for success. A device is a CUdevice, a context a
 * CUcontext, and an address a CUdeviceptr.
 */
#ifndef ALLOC_CUDA_DRIVER_H
#define ALLOC_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

enum {
    CUDA_POINTER_CONTEXT = 1,     /* CU_POINTER_ATTRIBUTE_CONTEXT */
    CUDA_POINTER_MEMORY_TYPE = 2, /* CU_POINTER_ATTRIBUTE_MEMORY_TYPE */
    CUDA_POINTER_DEVICE = 9,      /* CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL */
    CUDA_MEMORY_OF_HOST = 1,      /* CU_MEMORYTYPE_HOST */
    CUDA_PIN_PORTABLE = 1,        /* CU_MEMHOSTREGISTER_PORTABLE */
    CUDA_PIN_DEVICE_MAP = 2,      /* CU_MEMHOSTREGISTER_DEVICEMAP */
    CUDA_CAPTURE_RELAXED = 2,     /* CU_STREAM_CAPTURE_MODE_RELAXED */
};

/* CUresult, whose names start with CUDA_ERROR_. */
enum {
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_NO_DEVICE = 100,
    CUDA_OPERATING_SYSTEM = 304,
    CUDA_HOST_MEMORY_ALREADY_REGISTERED = 712,
    CUDA_HOST_MEMORY_NOT_REGISTERED = 713,
    CUDA_NOT_PERMITTED = 800,
    CUDA_NOT_SUPPORTED = 801,
};

struct cuda_driver {
    int (*init)(unsigned flags);
    int (*device_count)(int *count);
    int (*device_at)(int *device, int ordinal);
    int (*primary_state)(int device, unsigned *flags, int *active);
    int (*primary_retain)(void **context, int device);
    int (*primary_release)(int device);
    int (*current_context)(void **context);
    int (*current_device)(int *device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*exchange_capture_mode)(int *mode);
    int (*pointer_attribute)(void *value, int attribute, uint64_t address);
    int (*allocate)(uint64_t *address, size_t length);
    int (*allocate_managed)(uint64_t *address, size_t length, unsigned flags);
    int (*free)(uint64_t address);
    int (*pin)(void *address, size_t length, unsigned flags);
    int (*unpin)(void *address);
    int (*device_address)(uint64_t *on_device, void *pinned, unsigned flags);
    int (*error_text)(int result, const char **text);
    /* NULL before CUDA 11.7. */
    int (*export_range)(void *handle, uint64_t address, size_t length, int type,
                        unsigned long long flags);
};

/* NULL if the machine has no driver, or the driver no device. */
const struct cuda_driver *cuda_driver(void);

/* Why that is NULL, and the remedy, as a static string. */
const char *cuda_driver_problem(void);

#endif
