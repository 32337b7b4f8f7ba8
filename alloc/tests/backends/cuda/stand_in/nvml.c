/* NVIDIA's management library, for devices that have no NVLink. */
#include "stand_in.h"

enum {
    NVML_NOT_SUPPORTED = 3
};

ANSWER(nvmlInit_v2, SUCCESS)
ANSWER(nvmlShutdown, SUCCESS)
ANSWER(nvmlDeviceGetHandleByIndex_v2, SUCCESS)
ANSWER(nvmlDeviceGetGpuFabricInfo, NVML_NOT_SUPPORTED)
ANSWER(nvmlDeviceGetGpuFabricInfoV, NVML_NOT_SUPPORTED)
ANSWER(nvmlDeviceGetNvLinkRemotePciInfo_v2, NVML_NOT_SUPPORTED)

/* nvmlFieldValue_t */
struct field {
    unsigned id, scope;
    int64_t timestamp, latency;
    int type, result;
    uint64_t value;
};

int nvmlDeviceGetFieldValues(void *device, int count, struct field *fields)
{
    (void)device;
    for (int i = 0; i < count; i++) {
        fields[i].result = NVML_NOT_SUPPORTED;
    }
    return SUCCESS;
}

const char *nvmlErrorString(void)
{
    return "refused by the stand-in";
}
