/* The probe for libibverbs: a protection domain on each device, for remote reads and writes. */
#include "probe.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <rmaheap_verbs.h>
#include <string.h>

static const unsigned ACCESS =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

static void probe_device(struct ibv_device *device, probe_fn *found, void *context)
{
    const char *name = ibv_get_device_name(device);
    struct ibv_context *opened = ibv_open_device(device);
    struct ibv_pd *pd = opened ? ibv_alloc_pd(opened) : NULL;
    rmh_registration_t registration;
    if (!pd) {
        char problem[256];
        snprintf(problem, sizeof problem,
                 opened ? "cannot allocate a protection domain (%s); check the rdma cgroup's limits"
                        : "cannot open it (%s); check this user's access to /dev/infiniband",
                 strerror(errno));
        found(context, name, NULL, problem);
    } else if (rmh_verbs_registration(pd, ACCESS, &registration) != RMH_OK) {
        found(context, name, NULL, rmh_last_error());
    } else {
        found(context, name, &registration, NULL);
    }
    if (pd) {
        ibv_dealloc_pd(pd);
    }
    if (opened) {
        ibv_close_device(opened);
    }
}

void probe_verbs(probe_fn *found, void *context)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    if (!devices) {
        return; /* the kernel has no RDMA support */
    }
    for (size_t i = 0; devices[i]; i++) {
        probe_device(devices[i], found, context);
    }
    ibv_free_device_list(devices);
}
