/* Devices, their primary contexts, and each thread's stack of contexts. */
#include "stand_in.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    DEPTH_MAX = 16,
    ATTRIBUTE_PCI_BUS = 33,
    ATTRIBUTE_UNIFIED_ADDRESSING = 41,
};

/* A context is the address of its count of references. */
static atomic_int references[DEVICES];
static _Thread_local atomic_int *stack[DEPTH_MAX];
static _Thread_local int depth;

int stand_in_device(void)
{
    return depth ? (int)(stack[depth - 1] - references) : -1;
}

void *stand_in_context(int device)
{
    return &references[device];
}

ANSWER(cuInit, SUCCESS)
ANSWER(cuCtxSetFlags, SUCCESS)

int cuGetErrorString(int result, const char **text)
{
    *text = result == OUT_OF_MEMORY ? "out of memory" : "refused by the stand-in";
    return SUCCESS;
}

int cuGetProcAddress(const char *name, void **function)
{
    int (*known)(void) = strcmp(name, "cuCtxSetFlags") == 0 ? cuCtxSetFlags : NULL;
    memcpy(function, &known, sizeof known);
    return known ? SUCCESS : NOT_FOUND;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status)
{
    (void)version, (void)flags;
    int result = cuGetProcAddress(name, function);
    if (status) {
        *status = result != SUCCESS;
    }
    return result;
}

int cuDeviceGetCount(int *count)
{
    *count = DEVICES;
    return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return ordinal >= 0 && ordinal < DEVICES ? SUCCESS : INVALID_DEVICE;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    *value =
        attribute == ATTRIBUTE_PCI_BUS ? 0xf0 + device : attribute == ATTRIBUTE_UNIFIED_ADDRESSING;
    return SUCCESS;
}

int cuDeviceGetName(char *name, int room, int device)
{
    snprintf(name, (size_t)room, "Stand-in %d", device);
    return SUCCESS;
}

int cuDeviceGetUuid(unsigned char uuid[16], int device)
{
    memset(uuid, device + 1, 16);
    return SUCCESS;
}

int cuDeviceGetUuid_v2(unsigned char uuid[16], int device)
{
    return cuDeviceGetUuid(uuid, device);
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    if (stand_in.context_failure) {
        return stand_in.context_failure;
    }
    references[device]++;
    *context = stand_in_context(device);
    return SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    references[device]--;
    return SUCCESS;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    *flags = 0;
    *active = references[device] > 0;
    return SUCCESS;
}

int cuCtxPushCurrent_v2(void *context)
{
    if (!context || depth == DEPTH_MAX) {
        return INVALID_CONTEXT;
    }
    stack[depth++] = context;
    return SUCCESS;
}

int cuCtxGetCurrent(void **context)
{
    *context = depth ? stack[depth - 1] : NULL;
    return SUCCESS;
}

int cuCtxPopCurrent_v2(void **context)
{
    if (depth == 0) {
        return INVALID_CONTEXT;
    }
    depth--;
    if (context) {
        *context = stack[depth];
    }
    return SUCCESS;
}

int cuCtxGetDevice(int *device)
{
    if (depth == 0) {
        return INVALID_CONTEXT;
    }
    *device = stand_in_device();
    return SUCCESS;
}

int cuCtxGetId(void *context, uint64_t *id)
{
    if (!context) {
        cuCtxGetCurrent(&context);
    }
    *id = (uintptr_t)context;
    return context ? SUCCESS : INVALID_CONTEXT;
}

int cuCtxGetApiVersion(const void *context, unsigned *version)
{
    *version = 3020;
    return context || depth ? SUCCESS : INVALID_CONTEXT;
}
