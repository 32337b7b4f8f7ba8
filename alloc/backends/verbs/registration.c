/* The registration: one memory region for each pool or ring, on one protection domain. */
#include <rmaheap_verbs.h>

#include "alloc/backends/cuda/context.h"
#include "atomics/sync.h"

#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* The bytes that the kernel counts against RLIMIT_MEMLOCK, or `otherwise` if /proc does not say. */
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

/* Whether the error means that the region does not fit. EIO does on bnxt_re, but it also means that
 * the device is gone, so a query tells the two apart.
 */
static bool lacks_room(struct ibv_context *device, int error)
{
    struct ibv_device_attr_ex unused;
    return error == ENOMEM || error == ENOSPC || error == EAGAIN ||
           (error == EIO && ibv_query_device_ex(device, NULL, &unused) == 0);
}

/* Explains an errno from ibv_reg_mr. Returns RMH_ERR_REGISTER only if a smaller region might be
 * accepted. */
static rmh_status_t refusal_explain(struct ibv_context *device, int error, size_t length)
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

/* The same for a GPU's memory, which ibv_reg_dmabuf_mr has refused first with `dmabuf_error`. */
static rmh_status_t refusal_explain_gpu(struct ibv_context *device, int error, int dmabuf_error,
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

enum {
    CUDA_MEMORY = 1 /* UCS_MEMORY_TYPE_CUDA */
};

/* Returns an errno, or 0. EOPNOTSUPP also stands for a libibverbs or a GPU without dma-buf. */
static int register_dmabuf(struct ibv_pd *pd, const rmh_region_t *region, uint64_t iova,
                           unsigned access, struct ibv_mr **mr)
{
    expects(region->memory_type == CUDA_MEMORY);
    expects(!(access & IBV_ACCESS_ON_DEMAND));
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

/* Tries dma-buf first for a GPU's memory, and then the address. The keys know the first byte as
 * `iova`. */
static rmh_status_t region_register(struct ibv_pd *pd, const rmh_region_t *region, uint64_t iova,
                                    unsigned access, struct ibv_mr **mr)
{
    expects(!(access & IBV_ACCESS_ZERO_BASED));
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

enum {
    FLUSH_ACCESS = 3 << 8, /* IBV_ACCESS_FLUSH_GLOBAL and _PERSISTENT, which older headers lack */
    KNOWN_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                   IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED |
                   IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | FLUSH_ACCESS |
                   IBV_ACCESS_OPTIONAL_RANGE,

    /* With relaxed ordering, a free could reach memory before the writes to its block. */
    RING_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,

    SIW_VENDOR = 0x626d74, /* the vendor_id of Linux's software iWARP */
};

static unsigned access_for(const rmh_region_t *region, unsigned asked)
{
    if (region->is_ring) {
        return RING_ACCESS;
    }
    /* IBV_ACCESS_HUGETLB promises huge pages, so clear it for a pool that did not get them. */
    return region->placement & RMH_PLACE_HUGE ? asked : asked & ~(unsigned)IBV_ACCESS_HUGETLB;
}

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    unsigned access = access_for(region, (unsigned)self->arguments[0]);
    /* A base of 0 means the same as the flag, and more drivers heed it. */
    if (access & IBV_ACCESS_ZERO_BASED) {
        access &= ~(unsigned)IBV_ACCESS_ZERO_BASED;
        keys->remote_base = 0;
    }
    struct ibv_mr *mr;
    rmh_status_t status = region_register(self->context, region, keys->remote_base, access, &mr);
    if (status != RMH_OK) {
        return status;
    }
    keys->handle = mr;
    keys->local_key = mr->lkey;
    keys->remote_key = mr->rkey;
    return RMH_OK;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    expects(keys->handle);
    (void)self, (void)region;
    ibv_dereg_mr(keys->handle);
}

static rmh_status_t check_access(unsigned access)
{
    if (access & ~(unsigned)KNOWN_ACCESS) {
        return rmh_fail(RMH_ERR_INVALID, "access has an unknown bit: pass only IBV_ACCESS_ flags",
                        0);
    }
    if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
        !(access & IBV_ACCESS_LOCAL_WRITE)) {
        return rmh_fail(RMH_ERR_INVALID,
                        "access lets peers write but not the device: add IBV_ACCESS_LOCAL_WRITE",
                        0);
    }
    if (access & IBV_ACCESS_HUGETLB && !(access & IBV_ACCESS_ON_DEMAND)) {
        return rmh_fail(RMH_ERR_INVALID,
                        "IBV_ACCESS_HUGETLB is only for IBV_ACCESS_ON_DEMAND: clear it, and ask "
                        "for huge pages with RMH_PLACE_HUGE",
                        0);
    }
    return RMH_OK;
}

static rmh_status_t check_device(const struct ibv_device_attr_ex *device, unsigned access)
{
    if (access & IBV_ACCESS_REMOTE_ATOMIC && device->orig_attr.atomic_cap == IBV_ATOMIC_NONE) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "the device has no atomics: clear IBV_ACCESS_REMOTE_ATOMIC", 0);
    }
    if (access & IBV_ACCESS_ON_DEMAND && !(device->odp_caps.general_caps & IBV_ODP_SUPPORT)) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "the device has no on-demand paging: clear IBV_ACCESS_ON_DEMAND", 0);
    }
    /* siw accepts a base of 0, and then finds every offset out of bounds. */
    if (access & IBV_ACCESS_ZERO_BASED && device->orig_attr.vendor_id == SIW_VENDOR) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "siw's keys take only virtual addresses: clear IBV_ACCESS_ZERO_BASED", 0);
    }
    return RMH_OK;
}

rmh_status_t rmh_verbs_registration(struct ibv_pd *pd, unsigned access,
                                    rmh_registration_t *registration)
{
    if (!registration) {
        return rmh_fail(RMH_ERR_INVALID, "rmh_verbs_registration: registration is NULL", 0);
    }
    *registration = (rmh_registration_t){0};
    if (!pd) {
        return rmh_fail(RMH_ERR_INVALID,
                        "rmh_verbs_registration: pd is NULL; get one from ibv_alloc_pd", 0);
    }
    rmh_status_t status = check_access(access);
    if (status != RMH_OK) {
        return status;
    }
    struct ibv_device_attr_ex device;
    int error = ibv_query_device_ex(pd->context, NULL, &device);
    if (error) {
        return rmh_fail(RMH_ERR_IO,
                        "cannot query the domain's device: check that it is still there, and that "
                        "this process, not its parent, opened it",
                        error);
    }
    status = check_device(&device, access);
    if (status == RMH_OK) {
        uint64_t longest = device.orig_attr.max_mr_size;
        *registration = (rmh_registration_t){
            .attach = attach,
            .detach = detach,
            .context = pd,
            .arguments = {access},
            .max_length = longest < SIZE_MAX ? (size_t)longest : 0,
            .kind = RMH_KIND_VERBS,
        };
    }
    return status;
}
