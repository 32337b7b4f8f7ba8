#include "gpu.h"

#include "abi.h"
#include "alloc/backends/cuda/context.h"
#include "alloc/backends/cuda/dmabuf.h"
#include "alloc/backends/cuda/driver.h"

#include <rdma/fi_errno.h>

#include <unistd.h>

/* libfabric reads as many fields as the program's version has, which may be later than ours. */
struct padded_attr {
    struct fi_mr_attr attr;
    uint64_t later_fields[8];
};

static int register_dmabuf(struct fid_domain *domain, struct padded_attr request, uint64_t flags,
                           struct fid_mr **mr)
{
    struct iovec range = *request.attr.mr_iov;
    struct abi_dmabuf dmabuf = {.fd = cuda_dmabuf_open(range.iov_base, range.iov_len),
                                .len = range.iov_len,
                                .base_addr = range.iov_base};
    if (dmabuf.fd < 0) {
        return -FI_ENOSYS;
    }
    request.attr.mr_iov = (const void *)&dmabuf; /* which shares a union with `dmabuf` */
    int result = fi_mr_regattr(domain, &request.attr, flags | ABI_MR_DMABUF, mr);
    close(dmabuf.fd);
    return result;
}

int gpu_register(struct fid_domain *domain, const struct fi_mr_attr *request, uint64_t flags,
                 bool try_dmabuf, struct fid_mr **mr)
{
    const struct cuda_driver *cuda = cuda_driver();
    void *base = request->mr_iov->iov_base;
    struct padded_attr padded = {.attr = *request};
    padded.attr.iface = FI_HMEM_CUDA;
    if (!cuda || cuda->pointer_attribute(&padded.attr.device.cuda, CUDA_POINTER_DEVICE,
                                         (uintptr_t)base) != 0) {
        return -FI_ENODEV;
    }
    struct cuda_visit visit = {0};
    cuda_enter_owner(base, &visit);
    int result = try_dmabuf ? register_dmabuf(domain, padded, flags, mr) : -FI_ENOSYS;
    /* A range that does not fit stays at that error, so that the heap reports the right cause. */
    if (result != 0 && result != -FI_ENOMEM) {
        result = fi_mr_regattr(domain, &padded.attr, flags, mr);
    }
    cuda_leave(&visit);
    return result;
}
