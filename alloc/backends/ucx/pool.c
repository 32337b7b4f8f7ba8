#include "alloc/backends/ucx/pool.h"

#include "alloc/backends/ucx/device.h"
#include "alloc/backends/ucx/host.h"
#include "alloc/backends/ucx/log.h"
#include "alloc/backends/ucx/map.h"
#include "alloc/memory/host.h"

/* Releases the region if it fails. */
static rmh_status_t pack(struct source *source, rmh_region_t *region)
{
    struct cuda_visit visit = {0};
    if (is_cuda_memory(region->memory_type)) {
        cuda_enter_context_of(region->base, &visit);
    }
    void *rkey;
    ucs_status_t status = ucp_rkey_pack(source->context, region->memh, &rkey, &region->rkey_length);
    cuda_leave(&visit);
    if (status != UCS_OK) {
        ucx_release(source, region);
        return ucx_fail_to_map(region->length, status);
    }
    region->rkey = rkey;
    return RMH_OK;
}

static rmh_status_t acquire(struct source *source, bool on_device, size_t length,
                            rmh_region_t *region)
{
    struct placement asked = placement_here(&source->placement);
    region->length = length;
    struct ucx_log log;
    ucx_log_hold(&log);
    rmh_status_t status =
        on_device ? ucx_device_map(source, region) : ucx_host_map(source, &asked, region);
    status = status == RMH_OK ? pack(source, region) : status;
    ucx_log_resume();
    if (status != RMH_OK) {
        return status;
    }
    status = placement_enforce(&asked, region);
    if (status != RMH_OK) {
        ucx_release(source, region);
    }
    return status;
}

rmh_status_t ucx_acquire(void *opaque, size_t length, rmh_region_t *region)
{
    return ucx_has_device(opaque) ? acquire(opaque, true, length, region)
                                  : ucx_acquire_on_host(opaque, length, region);
}

rmh_status_t ucx_acquire_on_host(void *opaque, size_t length, rmh_region_t *region)
{
    struct source *source = opaque;
    rmh_status_t status = placement_allow_host(&source->placement, length, ucx_has_device(source));
    return status == RMH_OK ? acquire(source, false, length, region) : status;
}

rmh_status_t ucx_acquire_at(void *opaque, void *address, size_t length, rmh_region_t *region)
{
    struct source *source = opaque;
    rmh_region_t got = {.base = address, .length = length};
    struct ucx_log log;
    ucx_log_hold(&log);
    rmh_status_t status = ucx_host_map_at(source, &got);
    bool is_left_mapped = status != RMH_OK && got.memh;
    status = status == RMH_OK ? pack(source, &got) : status;
    ucx_log_resume();
    if (status == RMH_OK || is_left_mapped) {
        *region = got;
    }
    return status;
}

rmh_status_t ucx_adopt(void *opaque, rmh_region_t *region)
{
    struct source *source = opaque;
    *region = (rmh_region_t){.base = region->base,
                             .length = region->length,
                             .id = region->id,
                             .placement = region->placement};
    struct ucx_log log;
    ucx_log_hold(&log);
    /* Without a CUDA context, UCX can take a GPU's memory for the host's. */
    struct cuda_visit visit = {0};
    if (ucx_knows_type(source->context, UCS_MEMORY_TYPE_CUDA)) {
        cuda_enter_context_of(region->base, &visit);
    }
    ucs_status_t mapped = ucx_map(source->context, 0, DETECT_MEMORY_TYPE, region);
    cuda_leave(&visit);
    rmh_status_t status =
        mapped == UCS_OK ? pack(source, region) : ucx_fail_to_map(region->length, mapped);
    ucx_log_resume();
    return status;
}

void ucx_release(void *opaque, const rmh_region_t *region)
{
    struct source *source = opaque;
    if (region->rkey) {
        ucp_rkey_buffer_release((void *)region->rkey);
    }
    if (region->memory_type != UCS_MEMORY_TYPE_HOST) {
        ucx_device_unmap(source->context, region);
        return;
    }
    ucx_unmap(source->context, region->memh);
    host_unmap(&source->range, region);
}
