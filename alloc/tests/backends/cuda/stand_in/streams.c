/* Streams, events and copies. Everything has finished by the time its call returns. */
#include "stand_in.h"

static int create(void **handle)
{
    static char any;
    *handle = &any;
    return stand_in_device() < 0 ? INVALID_CONTEXT : SUCCESS;
}

int cuStreamCreate(void **stream)
{
    return create(stream);
}

int cuEventCreate(void **event)
{
    return create(event);
}

ANSWER(cuStreamDestroy_v2, SUCCESS)
ANSWER(cuStreamSynchronize, stand_in_unsafe_call())
ANSWER(cuEventDestroy_v2, SUCCESS)
ANSWER(cuEventQuery, stand_in_unsafe_call())
ANSWER(cuEventRecord, SUCCESS)

int cuStreamAddCallback(void *stream, void (*callback)(void *, int, void *), void *argument)
{
    callback(stream, SUCCESS, argument);
    return SUCCESS;
}

#define COPY(name)                                                                                 \
    int name(uint64_t to, uint64_t from, size_t length)                                            \
    {                                                                                              \
        return stand_in_copy(to, from, length);                                                    \
    }

COPY(cuMemcpy)
COPY(cuMemcpyAsync)
COPY(cuMemcpyDtoDAsync_v2)
COPY(cuMemcpyHtoD_v2)
