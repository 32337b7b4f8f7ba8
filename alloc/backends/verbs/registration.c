/* The registration: one memory region for each pool or ring, on one protection domain. */
#include "region.h"

#include <infiniband/verbs.h>
#include <rmaheap_verbs.h>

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
    /* That flag is a promise, which a pool that has fallen back to other pages would break. */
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
    /* It accepts a base of 0, and then finds every offset out of bounds. */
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
