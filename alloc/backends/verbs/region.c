#include "region.h"

#include "alloc/backends/cuda/dmabuf.h"
#include "refusal.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    CUDA_MEMORY = 1 /* UCS_MEMORY_TYPE_CUDA */
};

/* Returns an errno, or 0. EOPNOTSUPP also stands for a libibverbs or a GPU without dma-buf. */
static int register_dmabuf(struct ibv_pd *pd, const rmh_region_t *region, uint64_t iova,
                           unsigned access, struct ibv_mr **mr)
{
    void *found = dlsym(RTLD_DEFAULT, "ibv_reg_dmabuf_mr"); /* rdma-core has it from 34 on */
    int descriptor = found ? cuda_dmabuf_open(region->base, region->length) : -1;
    if (descriptor < 0) {
        return EOPNOTSUPP;
    }
    struct ibv_mr *(*call)(struct ibv_pd *, uint64_t, size_t, uint64_t, int, int);
    memcpy(&call, &found, sizeof call);
    errno = EOPNOTSUPP;
    *mr = call(pd, 0, region->length, iova, descriptor, (int)access);
    int error = *mr ? 0 : errno;
    close(descriptor);
    return error;
}

rmh_status_t region_register(struct ibv_pd *pd, const rmh_region_t *region, uint64_t iova,
                             unsigned access, struct ibv_mr **mr)
{
    *mr = NULL;
    int dmabuf_error = EOPNOTSUPP;
    if (region->memory_type == CUDA_MEMORY) {
        /* The kernel cannot page a GPU's memory in, and dma-buf refuses these flags. */
        access &= ~(unsigned)(IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB);
        dmabuf_error = register_dmabuf(pd, region, iova, access, mr);
    }
    if (!*mr) {
        errno = 0;
        *mr = ibv_reg_mr_iova2(pd, region->base, region->length, iova, access);
    }
    if (*mr) {
        return RMH_OK;
    }
    return region->memory_type == 0
               ? refusal_explain(pd->context, errno, region->length)
               : refusal_explain_gpu(pd->context, errno, dmabuf_error, region->length);
}
