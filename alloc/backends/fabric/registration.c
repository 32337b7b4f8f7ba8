/* Registers regions on a domain as its mr_mode asks. A failure leaves no fid_mr open. */
#include "rmaheap_fabric.h"

#include "abi.h"
#include "alloc/backends/cuda/context.h"
#include "alloc/backends/cuda/driver.h"
#include "atomics/sync.h"
#include "providers.h"

#include <errno.h>
#include <rdma/fi_domain.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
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

/* As fi_mr_regattr, for one range of a CUDA device's memory. With `try_dmabuf` it offers the range
 * as a dma-buf first, and by address if the driver or the provider refuses that. */
static int gpu_register(struct fid_domain *domain, const struct fi_mr_attr *request, uint64_t flags,
                        bool try_dmabuf, struct fid_mr **mr)
{
    expects(request->iov_count == 1);
    const struct cuda_driver *cuda = cuda_driver();
    void *base = request->mr_iov->iov_base;
    struct padded_attr padded = {.attr = *request};
    padded.attr.iface = FI_HMEM_CUDA;
    if (!cuda || cuda->pointer_attribute(&padded.attr.device.cuda, CUDA_POINTER_DEVICE,
                                         (uintptr_t)base) != 0) {
        return -FI_ENODEV;
    }
    struct cuda_visit visit = {0};
    cuda_enter_context_of(base, &visit);
    int result = try_dmabuf ? register_dmabuf(domain, padded, flags, mr) : -FI_ENOSYS;
    /* Try again by address, except after FI_ENOMEM, which a second error would hide from the heap.
     */
    if (result != 0 && result != -FI_ENOMEM) {
        result = fi_mr_regattr(domain, &padded.attr, flags, mr);
    }
    cuda_leave(&visit);
    return result;
}

#define EVERY_TRANSFER (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

/* What a registration's `arguments` hold. Its `context` is the domain. */
struct arguments {
    struct fid_ep *endpoint;
    uint64_t access;
    uint64_t flags; /* for fi_mr_reg */
    uint32_t mode;
    uint8_t key_bytes;
    bool has_hmem;
    bool takes_dmabuf;
};

static_assert(sizeof(struct arguments) <= sizeof((rmh_registration_t *)0)->arguments, "they fit");

enum {
    KEY_TRIES_MAX = 1 << 16,
    MEMORY_OF_CUDA = 1, /* UCS_MEMORY_TYPE_CUDA */
};

/* One count for the process, so that heaps on one domain do not take each other's revoked keys. */
static _Atomic uint64_t keys_tried;

/* A step of registering, and what it returned. */
struct outcome {
    int result;
    const char *cause;
};

static struct arguments arguments_of(const rmh_registration_t *self)
{
    struct arguments arguments;
    memcpy(&arguments, self->arguments, sizeof arguments);
    return arguments;
}

static uint64_t access_to(const rmh_registration_t *self, const rmh_region_t *region)
{
    return region->is_ring ? FI_REMOTE_WRITE : arguments_of(self).access;
}

static const char *why_refused(const rmh_region_t *region, int result)
{
    if (region->memory_type != 0 && result != -FI_ENOMEM && result != -FI_ENOSPC) {
        return "fi_mr_regattr cannot register the GPU's memory; use a libfabric that is built with "
               "CUDA, and either load nvidia-peermem or, from libfabric 1.20, use NVIDIA's open "
               "kernel module";
    }
    switch (-result) {
    case FI_ENOMEM:
    case FI_ENOSPC:
        return "fi_mr_reg is at a limit on pinned bytes or on regions; raise ulimit -l, or lower "
               "RMH_MAX_BYTES or RMH_MAX_POOLS";
    case FI_EINVAL:
        return "fi_mr_reg rejects the length or the access; lower RMH_MAX_POOL_BYTES, or ask for "
               "less access";
    default:
        return "fi_mr_reg failed; FI_LOG_LEVEL=warn may say why";
    }
}

static int register_region(const rmh_registration_t *self, const rmh_region_t *region, uint64_t key,
                           struct fid_mr **mr)
{
    expects(region->memory_type <= MEMORY_OF_CUDA);
    struct arguments arguments = arguments_of(self);
    uint64_t access = access_to(self, region);
    if (region->memory_type == 0) {
        return fi_mr_reg(self->context, region->base, region->length, access, 0, key,
                         arguments.flags, mr, NULL);
    }
    struct fi_mr_attr request = {.mr_iov = &(struct iovec){region->base, region->length},
                                 .iov_count = 1,
                                 .access = access,
                                 .requested_key = key};
    return gpu_register(self->context, &request, arguments.flags, arguments.takes_dmabuf, mr);
}

static struct outcome open_with_key(const rmh_registration_t *self, const rmh_region_t *region,
                                    uint64_t key, struct fid_mr **mr)
{
    int result = register_region(self, region, key, mr);
    if (result != 0) {
        return (struct outcome){result, why_refused(region, result)};
    }
    struct arguments arguments = arguments_of(self);
    struct outcome outcome = {0};
    if (arguments.mode & FI_MR_ENDPOINT) {
        expects(arguments.endpoint);
        outcome =
            (struct outcome){fi_mr_bind(*mr, &arguments.endpoint->fid, 0),
                             "fi_mr_bind failed; give an enabled endpoint of the same domain"};
    }
    if (outcome.result == 0 && arguments.mode & (FI_MR_ENDPOINT | FI_MR_RMA_EVENT)) {
        outcome = (struct outcome){fi_mr_enable(*mr),
                                   "fi_mr_enable failed; FI_LOG_LEVEL=warn may say why"};
    }
    if (outcome.result != 0) {
        fi_close(&(*mr)->fid);
    }
    return outcome;
}

/* Registers with the next unused key whose top bit is set. The key of all ones is skipped, since it
 * can mean FI_KEY_NOTAVAIL. */
static struct outcome open_with_next_key(const rmh_registration_t *self, const rmh_region_t *region,
                                         struct fid_mr **mr)
{
    expects(arguments_of(self).key_bytes >= 1 && arguments_of(self).key_bytes <= sizeof(uint64_t));
    uint64_t lowest = UINT64_C(1) << (8 * arguments_of(self).key_bytes - 1);
    uint64_t count = lowest - 1;
    uint64_t first = atomic_fetch_add(&keys_tried, 1);
    for (uint64_t skipped = 0; skipped < count && skipped < KEY_TRIES_MAX; skipped++) {
        struct outcome outcome =
            open_with_key(self, region, lowest + (first + skipped) % count, mr);
        if (outcome.result == -FI_EKEYREJECTED) {
            return (struct outcome){-FI_EINVAL,
                                    "the domain rejects a key within its mr_key_size; offer "
                                    "FI_MR_PROV_KEY in the hints"};
        }
        if (outcome.result != -FI_ENOKEY) {
            atomic_fetch_add(&keys_tried, skipped);
            return outcome;
        }
    }
    return (struct outcome){-FI_ENOSPC, "the upper half of the domain's keys is in use; ask for a "
                                        "larger mr_key_size, or lower RMH_MAX_POOLS"};
}

static rmh_status_t attach(const rmh_registration_t *self, const rmh_region_t *region,
                           rmh_keys_t *keys)
{
    if (region->memory_type > MEMORY_OF_CUDA || region->placement & RMH_PLACE_NIC) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "rmaheap-fabric takes only the host's memory and CUDA's unmanaged memory; "
                        "change memory_type, leave out RMH_PLACE_NIC, or write a registration that "
                        "calls fi_mr_regattr",
                        0);
    }
    if (region->memory_type == MEMORY_OF_CUDA && !arguments_of(self).has_hmem) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "the domain takes only the host's memory; ask for FI_HMEM in the hints", 0);
    }
    uint32_t mode = arguments_of(self).mode;
#ifdef MADV_POPULATE_WRITE
    /* Fault the region in. If the kernel or the mapping cannot do that, the provider faults the
     * pages as it pins them. */
    if (region->memory_type == 0 && mode & (FI_MR_ALLOCATED | FI_MR_MMU_NOTIFY) &&
        madvise(region->base, region->length, MADV_POPULATE_WRITE) != 0 && errno == ENOMEM) {
        return rmh_fail(RMH_ERR_NO_MEMORY,
                        "the domain needs pages behind the whole region; lower RMH_MAX_POOL_BYTES",
                        errno);
    }
#endif
    struct fid_mr *mr = NULL;
    struct outcome outcome = mode & FI_MR_PROV_KEY ? open_with_key(self, region, 0, &mr)
                                                   : open_with_next_key(self, region, &mr);
    if (outcome.result != 0) {
        return fabric_fail(RMH_ERR_REGISTER, outcome.cause, outcome.result);
    }
    /* Without remote access cxi has no key, and verbs has one that may let peers in. */
    bool is_remote = access_to(self, region) & (FI_REMOTE_READ | FI_REMOTE_WRITE);
    uint64_t key = is_remote ? fi_mr_key(mr) : FI_KEY_NOTAVAIL;
    if (is_remote && key == FI_KEY_NOTAVAIL) {
        fi_close(&mr->fid);
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "fi_mr_key has no key for the region; use a domain without FI_MR_RAW, and "
                        "bind no event queue to it with FI_REG_MR",
                        0);
    }
    keys->handle = mr;
    keys->descriptor = fi_mr_desc(mr);
    keys->remote_key = key;
    keys->remote_base = mode & FI_MR_VIRT_ADDR ? (uintptr_t)region->base : 0;
    return RMH_OK;
}

/* For a caller who serializes the heap's calls: one of those may run on several threads. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static rmh_status_t attach_in_turn(const rmh_registration_t *self, const rmh_region_t *region,
                                   rmh_keys_t *keys)
{
    pthread_mutex_lock(&turn);
    rmh_status_t status = attach(self, region, keys);
    pthread_mutex_unlock(&turn);
    return status;
}

static void detach(const rmh_registration_t *self, const rmh_region_t *region,
                   const rmh_keys_t *keys)
{
    expects(keys->handle);
    (void)self;
    (void)region;
    struct fid_mr *mr = keys->handle;
    fi_close(&mr->fid);
}

static void detach_in_turn(const rmh_registration_t *self, const rmh_region_t *region,
                           const rmh_keys_t *keys)
{
    pthread_mutex_lock(&turn);
    detach(self, region, keys);
    pthread_mutex_unlock(&turn);
}

/* FI_MR_BASIC stands for three other bits, and FI_MR_SCALABLE for none. */
static uint32_t mode_bits(const struct fi_domain_attr *attributes)
{
    uint32_t mode = (uint32_t)attributes->mr_mode;
    return mode & ABI_MR_BASIC ? mode | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY : mode;
}

static const char *why_unsupported(const struct fi_info *info, bool serialized)
{
    const struct fi_domain_attr *attributes = info->domain_attr;
    uint32_t mode = mode_bits(attributes);
    if (mode & FI_MR_RAW || attributes->mr_key_size > sizeof(uint64_t)) {
        return "the domain has raw keys, and peers are sent only keys of 64 bits; leave FI_MR_RAW "
               "out of the hints";
    }
    if (!(mode & FI_MR_PROV_KEY) && attributes->mr_key_size == 0) {
        return "the domain has no keys, since its mr_key_size is 0; ask for FI_RMA in the hints";
    }
    return provider_threading_problem(info, serialized);
}

rmh_status_t rmh_fabric_registration(struct fid_domain *domain, const struct fi_info *info,
                                     uint64_t access, struct fid_ep *endpoint,
                                     rmh_registration_t *registration)
{
    if (!domain || !info || !info->domain_attr || !registration) {
        return rmh_fail(RMH_ERR_INVALID,
                        "rmh_fabric_registration needs a domain, the fi_info that it was opened "
                        "with, and a registration to fill in",
                        0);
    }
    bool serialized = access & RMH_FABRIC_SERIALIZED;
    access &= ~RMH_FABRIC_SERIALIZED;
    if (access & ~(EVERY_TRANSFER | FI_COLLECTIVE)) {
        return rmh_fail(RMH_ERR_INVALID,
                        "the access has a flag that fi_mr_reg does not take; use those such as "
                        "FI_REMOTE_WRITE, or 0 for all",
                        0);
    }
    const char *cause = why_unsupported(info, serialized);
    if (cause) {
        return rmh_fail(RMH_ERR_UNSUPPORTED, cause, 0);
    }
    uint32_t mode = mode_bits(info->domain_attr);
    if (mode & FI_MR_ENDPOINT && !endpoint) {
        return rmh_fail(RMH_ERR_INVALID,
                        "the domain has FI_MR_ENDPOINT; give the endpoint to bind regions to", 0);
    }
    struct arguments arguments = {
        .endpoint = endpoint,
        .access = access ? access : EVERY_TRANSFER,
        .flags = provider_uncached_flags(info),
        .mode = mode,
        .key_bytes = (uint8_t)info->domain_attr->mr_key_size,
        .has_hmem = info->caps & FI_HMEM,
        .takes_dmabuf = provider_takes_dmabuf(info),
    };
    rmh_status_t status = provider_secure_keys(domain, info, arguments.access);
    if (status != RMH_OK) {
        return status;
    }
    *registration = (rmh_registration_t){.attach = serialized ? attach_in_turn : attach,
                                         .detach = serialized ? detach_in_turn : detach,
                                         .context = domain,
                                         .kind = RMH_KIND_FABRIC};
    memcpy(registration->arguments, &arguments, sizeof arguments);
    return RMH_OK;
}
