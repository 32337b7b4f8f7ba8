#include "refusal.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* What the kernel counts against RLIMIT_MEMLOCK; or `otherwise`, without /proc. */
static uint64_t pinned_bytes(uint64_t otherwise)
{
    static const char FIELD[] = "VmPin:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status) {
        return otherwise;
    }
    uint64_t bytes = otherwise;
    for (char line[128]; fgets(line, sizeof line, status);) {
        if (strncmp(line, FIELD, strlen(FIELD)) == 0) {
            bytes = strtoull(line + strlen(FIELD), NULL, 10) * 1024;
        }
    }
    fclose(status);
    return bytes;
}

static bool exceeds_memlock(size_t length)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
           pinned_bytes(limit.rlim_cur) + length > limit.rlim_cur;
}

/* bnxt_re gives EIO for a region that does not fit, and the kernel gives it once a device is gone.
 */
static bool lacks_room(struct ibv_context *device, int error)
{
    struct ibv_device_attr_ex unused;
    return error == ENOMEM || error == ENOSPC || error == EAGAIN ||
           (error == EIO && ibv_query_device_ex(device, NULL, &unused) == 0);
}

rmh_status_t refusal_explain(struct ibv_context *device, int error, size_t length)
{
    /* In older kernels, bnxt_re gives EFAULT for every failure to pin. */
    if ((error == ENOMEM || error == EFAULT) && exceeds_memlock(length)) {
        return rmh_fail(RMH_ERR_REGISTER,
                        "ibv_reg_mr would pin more than RLIMIT_MEMLOCK allows, and each "
                        "registration counts; raise it (ulimit -l) or lower RMH_MAX_BYTES",
                        error);
    }
    if (lacks_room(device, error)) {
        return rmh_fail(RMH_ERR_REGISTER,
                        "ibv_reg_mr has run out of memory, or of the device's or the cgroup's "
                        "regions; lower RMH_MAX_BYTES or RMH_MAX_POOLS, or use huge pages",
                        error);
    }
    switch (error) {
    case EPERM:
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "ibv_reg_mr may pin nothing, as when RLIMIT_MEMLOCK is 0; raise it "
                        "(ulimit -l)",
                        error);
    case EFAULT:
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "ibv_reg_mr cannot pin these pages; use memory that is mapped and writable",
                        error);
    case EINVAL:
    case EOPNOTSUPP:
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "ibv_reg_mr does not take these access flags or this length on this "
                        "device; pass fewer flags, or lower RMH_MAX_POOL_BYTES",
                        error);
    default:
        return rmh_fail(RMH_ERR_IO,
                        "ibv_reg_mr has failed; check that the device is still there, and that "
                        "this process, not its parent, opened it",
                        error);
    }
}

rmh_status_t refusal_explain_gpu(struct ibv_context *device, int error, int dmabuf_error,
                                 size_t length)
{
    if (lacks_room(device, dmabuf_error)) {
        return rmh_fail(RMH_ERR_REGISTER,
                        "ibv_reg_dmabuf_mr has run out of the GPU's BAR1 space or of the device's "
                        "regions; lower RMH_MAX_BYTES or RMH_MAX_POOLS",
                        dmabuf_error);
    }
    /* Without a peer-memory module the kernel takes the range for the host's, and checks the limit.
     */
    if (error == EFAULT || (error == ENOMEM && exceeds_memlock(length))) {
        return rmh_fail(error == EFAULT ? RMH_ERR_UNSUPPORTED : RMH_ERR_REGISTER,
                        "the NIC cannot reach this GPU memory; for dma-buf use unmanaged memory, "
                        "NVIDIA's open kernel module, CUDA 11.7, Linux 5.12 and rdma-core 34, or "
                        "else load a peer-memory module such as nvidia-peermem",
                        error);
    }
    return refusal_explain(device, error, length);
}
