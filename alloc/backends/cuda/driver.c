#include "alloc/backends/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static struct cuda_driver driver;
static const char *problem;

static void load(void)
{
    const struct {
        const char *name;
        void *field;
    } functions[] = {
        {"cuInit", &driver.init},
        {"cuDeviceGetCount", &driver.device_count},
        {"cuDeviceGet", &driver.device_at},
        {"cuDevicePrimaryCtxGetState", &driver.primary_state},
        {"cuDevicePrimaryCtxRetain", &driver.primary_retain},
        {"cuDevicePrimaryCtxRelease_v2", &driver.primary_release},
        {"cuCtxGetCurrent", &driver.current_context},
        {"cuCtxGetDevice", &driver.current_device},
        {"cuCtxPushCurrent_v2", &driver.push_context},
        {"cuCtxPopCurrent_v2", &driver.pop_context},
        {"cuThreadExchangeStreamCaptureMode", &driver.exchange_capture_mode},
        {"cuPointerGetAttribute", &driver.pointer_attribute},
        {"cuMemAlloc_v2", &driver.allocate},
        {"cuMemAllocManaged", &driver.allocate_managed},
        {"cuMemFree_v2", &driver.free},
        {"cuMemHostRegister_v2", &driver.pin},
        {"cuMemHostUnregister", &driver.unpin},
        {"cuMemHostGetDevicePointer_v2", &driver.device_address},
        {"cuGetErrorString", &driver.error_text},
    };
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        problem = "cannot load the CUDA driver, libcuda.so.1: install NVIDIA's driver, or add its "
                  "folder to LD_LIBRARY_PATH";
        return;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *function = dlsym(library, functions[i].name);
        if (!function) {
            problem = "the CUDA driver is too old: install one for CUDA 11 or later";
            return;
        }
        memcpy(functions[i].field, &function, sizeof function);
    }
    void *optional = dlsym(library, "cuMemGetHandleForAddressRange");
    memcpy(&driver.export_range, &optional, sizeof optional);
    int result = driver.init(0);
    if (result == CUDA_NO_DEVICE) {
        problem = "the CUDA driver has no device: check nvidia-smi and CUDA_VISIBLE_DEVICES";
    } else if (result != 0) {
        problem = "the CUDA driver cannot start: check with nvidia-smi that it matches its kernel "
                  "module, and do not use it in a child that was forked after CUDA had started";
    }
}

const struct cuda_driver *cuda_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return problem ? NULL : &driver;
}

const char *cuda_driver_problem(void)
{
    return cuda_driver() ? NULL : problem;
}
