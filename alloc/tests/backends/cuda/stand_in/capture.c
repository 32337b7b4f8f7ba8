/*
 * Graph capture, in global mode. While a capture is open, a call that may synchronise fails and
 * spoils the capture, unless the calling thread is in relaxed mode.
 */
#include "stand_in.h"

#include <stdatomic.h>

static atomic_bool capturing;
static atomic_bool spoiled;
static _Thread_local int thread_mode = CAPTURE_GLOBAL;

int stand_in_unsafe_call(void)
{
    if (!capturing || thread_mode == CAPTURE_RELAXED) {
        return SUCCESS;
    }
    spoiled = true;
    return CAPTURE_UNSUPPORTED;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int earlier = thread_mode;
    thread_mode = *mode;
    *mode = earlier;
    return SUCCESS;
}

int cuStreamBeginCapture_v2(void *stream, int mode)
{
    (void)stream;
    return mode == CAPTURE_GLOBAL && !atomic_exchange(&capturing, true) ? SUCCESS : NOT_SUPPORTED;
}

int cuStreamEndCapture(void *stream, void **graph)
{
    *graph = stream;
    capturing = false;
    return atomic_exchange(&spoiled, false) ? CAPTURE_INVALIDATED : SUCCESS;
}

ANSWER(cuGraphDestroy, SUCCESS)
