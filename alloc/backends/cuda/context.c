#include "alloc/backends/cuda/context.h"

#include "alloc/backends/cuda/driver.h"
#include "atomics/bits.h"
#include "atomics/sync.h"

#include <unistd.h>

static void *current_context(const struct cuda_driver *cuda)
{
    void *context;
    return cuda->current_context(&context) == 0 ? context : NULL;
}

void cuda_relax(struct cuda_visit *visit)
{
    const struct cuda_driver *cuda = cuda_driver();
    if (cuda && !visit->relaxed) {
        visit->earlier_mode = CUDA_CAPTURE_RELAXED;
        visit->relaxed = cuda->exchange_capture_mode(&visit->earlier_mode) == 0;
    }
}

void cuda_home_open(struct cuda_home *home)
{
    const struct cuda_driver *cuda = cuda_driver();
    if (cuda) {
        atom_store(&home->context, (uintptr_t)current_context(cuda), SEQ_CST);
    }
}

void cuda_home_close(struct cuda_home *home)
{
    if (home->retained) {
        struct cuda_visit visit = {.retained = true, .device = home->device};
        cuda_relax(&visit);
        cuda_leave(&visit);
    }
    *home = (struct cuda_home){0};
}

int cuda_default_device(int *device)
{
    const struct cuda_driver *cuda = cuda_driver();
    expects(cuda);
    if (cuda->current_device(device) == 0) {
        return 0;
    }
    int count = 0;
    cuda->device_count(&count);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        unsigned flags;
        int active;
        if (cuda->device_at(device, ordinal) == 0 &&
            cuda->primary_state(*device, &flags, &active) == 0 && active) {
            return 0;
        }
    }
    return cuda->device_at(device, 0);
}

/* Two threads may be adding the first pools at once, and one of them wins. */
static int choose_home(const struct cuda_driver *cuda, struct cuda_home *home)
{
    uint64_t none = 0;
    void *context = current_context(cuda);
    if (context) {
        atom_cas(&home->context, &none, (uintptr_t)context);
        return 0;
    }
    int device;
    int result = cuda_default_device(&device);
    result = result == 0 ? cuda->primary_retain(&context, device) : result;
    if (result != 0) {
        return result;
    }
    if (!atom_cas(&home->context, &none, (uintptr_t)context)) {
        return cuda->primary_release(device);
    }
    home->retained = true;
    home->device = device;
    return 0;
}

int cuda_enter_home(struct cuda_home *home, struct cuda_visit *visit)
{
    expects(!visit->entered);
    const struct cuda_driver *cuda = cuda_driver();
    cuda_relax(visit);
    int result = atom_load(&home->context, SEQ_CST) ? 0 : choose_home(cuda, home);
    if (result == 0) {
        result = cuda->push_context((void *)atom_load(&home->context, SEQ_CST));
    }
    visit->entered = result == 0;
    return result;
}

int cuda_enter_primary(int device, struct cuda_visit *visit)
{
    expects(!visit->entered && !visit->retained);
    const struct cuda_driver *cuda = cuda_driver();
    cuda_relax(visit);
    void *context;
    int result = cuda->primary_retain(&context, device);
    visit->device = device;
    visit->retained = result == 0;
    result = result == 0 ? cuda->push_context(context) : result;
    visit->entered = result == 0;
    return result;
}

void cuda_enter_context_of(const void *address, struct cuda_visit *visit)
{
    expects(!visit->entered);
    const struct cuda_driver *cuda = cuda_driver();
    cuda_relax(visit);
    int ordinal;
    if (!cuda || cuda->pointer_attribute(&ordinal, CUDA_POINTER_DEVICE, (uintptr_t)address) != 0) {
        return;
    }
    void *context = NULL;
    cuda->pointer_attribute(&context, CUDA_POINTER_CONTEXT, (uintptr_t)address);
    int device;
    if (context) {
        visit->entered = cuda->push_context(context) == 0;
    } else if (cuda->device_at(&device, ordinal) == 0) {
        /* Memory from cuMemCreate or cuMemAllocAsync has a device, but no context. */
        cuda_enter_primary(device, visit);
    }
}

void cuda_leave(const struct cuda_visit *visit)
{
    void *context;
    if (visit->entered) {
        cuda_driver()->pop_context(&context);
    }
    if (visit->retained) {
        cuda_driver()->primary_release(visit->device);
    }
    if (visit->relaxed) {
        int mode = visit->earlier_mode;
        cuda_driver()->exchange_capture_mode(&mode);
    }
}

enum {
    HANDLE_DMA_BUF = 1 /* CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD */
};

int cuda_dmabuf_open(const void *base, size_t length)
{
    const struct cuda_driver *cuda = cuda_driver();
    if (!cuda || !cuda->export_range) {
        return -1;
    }
    size_t whole_pages = round_up(length, (size_t)sysconf(_SC_PAGESIZE));
    struct cuda_visit visit = {0};
    cuda_enter_context_of(base, &visit);
    int descriptor;
    int result = cuda->export_range(&descriptor, (uintptr_t)base, whole_pages, HANDLE_DMA_BUF, 0);
    cuda_leave(&visit);
    return result == 0 ? descriptor : -1;
}
