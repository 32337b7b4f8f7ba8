/* The CUDA runtime, which UCX calls in place of the driver before 1.18. */
#include "stand_in.h"

int cuCtxPopCurrent_v2(void **context);
int cuCtxPushCurrent_v2(void *context);
int cuMemHostRegister_v2(void *address, size_t length);
int cuMemHostUnregister(void *address);
int cuStreamCreate(void **stream);

int cudaGetDeviceCount(int *count)
{
    *count = DEVICES;
    return SUCCESS;
}

const char *cudaGetErrorString(void)
{
    return "refused by the stand-in";
}

/* Unlike the driver, the runtime serves a thread without a context, on the first device. */
int cudaHostRegister(void *address, size_t length)
{
    cuCtxPushCurrent_v2(stand_in_context(stand_in_device() < 0 ? 0 : stand_in_device()));
    int result = cuMemHostRegister_v2(address, length);
    cuCtxPopCurrent_v2(NULL);
    return result;
}

int cudaHostUnregister(void *address)
{
    return cuMemHostUnregister(address);
}

int cudaMemcpyAsync(uint64_t to, uint64_t from, size_t length)
{
    return stand_in_copy(to, from, length);
}

int cudaStreamCreateWithFlags(void **stream)
{
    return cuStreamCreate(stream);
}

/* The runtime would give a thread without a context one, so this cannot fail. */
int cudaEventCreateWithFlags(void **event)
{
    cuStreamCreate(event);
    return SUCCESS;
}

ANSWER(cudaEventDestroy, SUCCESS)
ANSWER(cudaEventQuery, stand_in_unsafe_call())
ANSWER(cudaEventRecord, SUCCESS)
ANSWER(cudaStreamDestroy, SUCCESS)
ANSWER(cudaStreamSynchronize, stand_in_unsafe_call())
ANSWER(cudaGetSymbolSize, INVALID_VALUE)
