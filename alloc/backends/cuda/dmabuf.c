#include "alloc/backends/cuda/dmabuf.h"

#include "alloc/backends/cuda/context.h"
#include "alloc/backends/cuda/driver.h"
#include "atomics/bits.h"

#include <unistd.h>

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
    cuda_enter_owner(base, &visit);
    int descriptor;
    int result = cuda->export_range(&descriptor, (uintptr_t)base, whole_pages, HANDLE_DMA_BUF, 0);
    cuda_leave(&visit);
    return result == 0 ? descriptor : -1;
}
