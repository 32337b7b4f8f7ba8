#include "providers.h"

#include "abi.h"

#include <string.h>

#include "atomics/sync.h"

/* A layered provider's name starts with that of the one that registers, as in "verbs;ofi_rxm". */
static bool is(const struct fi_info *info, const char *provider)
{
    const char *name = info->fabric_attr ? info->fabric_attr->prov_name : NULL;
    size_t length = strlen(provider);
    return name && strcspn(name, ";") == length && strncmp(name, provider, length) == 0;
}

/* From 2.2 efa caches only its own regions. opx and later versions of efa reject the flag. */
uint64_t provider_uncached_flags(const struct fi_info *info)
{
    bool caches = is(info, "verbs") || (is(info, "efa") && fi_version() < FI_VERSION(2, 2));
    return caches ? ABI_MR_NOCACHE : 0;
}

/* cxi and opx export a dma-buf themselves when they are given an address. */
bool provider_takes_dmabuf(const struct fi_info *info)
{
    return (is(info, "verbs") || is(info, "efa")) && fi_version() >= FI_VERSION(1, 20);
}

/* opx grants FI_THREAD_SAFE, but changes its table of regions unlocked while progress reads it. */
const char *provider_threading_problem(const struct fi_info *info, bool serialized)
{
    if (is(info, "opx") && info->domain_attr->data_progress == FI_PROGRESS_AUTO) {
        return "opx's progress thread reads its regions without a lock; ask for "
               "FI_PROGRESS_MANUAL in the hints";
    }
    if (serialized) {
        return NULL;
    }
    if (is(info, "opx")) {
        return "opx registers without a lock; serialize calls on the heap with all use of the "
               "domain, and add RMH_FABRIC_SERIALIZED to the access";
    }
    if (info->domain_attr->threading != FI_THREAD_SAFE) {
        return "any thread that grows or trims the heap calls the domain; ask for FI_THREAD_SAFE "
               "in the hints";
    }
    return NULL;
}

/*
 * Registers a read-only byte for peers to read, twice. A provider that adds write access gets
 * EFAULT as it pins the page. One that pages on demand does not pin, but its cache gives one key
 * twice. Returns 0 if the provider grants what is asked, -EFAULT if it grants more, or its error.
 */
static int try_read_only(struct fid_domain *domain, uint64_t flags)
{
    static const char constant = 1;
    struct fid_mr *first, *second;
    int result = fi_mr_reg(domain, &constant, 1, FI_REMOTE_READ, 0, 0, flags, &first, NULL);
    if (result != 0) {
        return result;
    }
    result = fi_mr_reg(domain, &constant, 1, FI_REMOTE_READ, 0, 0, flags, &second, NULL);
    if (result == 0) {
        result = fi_mr_key(first) == fi_mr_key(second) ? -EFAULT : 0;
        fi_close(&second->fid);
    }
    fi_close(&first->fid);
    return result;
}

static rmh_status_t refuse_wider_access(struct fid_domain *domain, uint64_t flags,
                                        const char *cause)
{
    int result = try_read_only(domain, flags);
    if (result == -EFAULT) {
        return rmh_fail(RMH_ERR_UNSUPPORTED, cause, 0);
    }
    return result == 0 ? RMH_OK
                       : fabric_fail(RMH_ERR_REGISTER,
                                     "fi_mr_reg failed on one byte, in a test of the domain's "
                                     "access rights; check ulimit -l",
                                     result);
}

rmh_status_t provider_secure_keys(struct fid_domain *domain, const struct fi_info *info,
                                  uint64_t access)
{
    expects(access != 0);
    /* A cached key of cxi outlives fi_close and has all access. Regions enabled later get none. */
    if (is(info, "cxi") && info->domain_attr->mr_mode & (FI_MR_PROV_KEY | ABI_MR_BASIC) &&
        fi_control(&domain->fid, ABI_CXI_SET_PROV_KEY_CACHE, &(bool){false}) != 0) {
        return rmh_fail(RMH_ERR_UNSUPPORTED,
                        "cxi will not stop caching keys, so a trim would not revoke them; leave "
                        "FI_MR_PROV_KEY out of the hints",
                        0);
    }
    uint64_t remote = access & (FI_REMOTE_READ | FI_REMOTE_WRITE);
    if (remote != FI_REMOTE_READ && remote != FI_REMOTE_WRITE) {
        return RMH_OK;
    }
    /* While verbs has a cache, it grants all access even to the regions that bypass it. */
    if (is(info, "verbs")) {
        return refuse_wider_access(domain, 0,
                                   "the provider's cache would let peers both read and write; "
                                   "start the program with FI_MR_CACHE_MAX_COUNT=0, or ask for "
                                   "both FI_REMOTE_READ and FI_REMOTE_WRITE");
    }
    if (is(info, "efa")) {
        return refuse_wider_access(domain, provider_uncached_flags(info),
                                   "this version of efa would let peers both read and write; "
                                   "upgrade libfabric, or ask for both FI_REMOTE_READ and "
                                   "FI_REMOTE_WRITE");
    }
    return RMH_OK;
}
