/*
 * Pools in a GPU's or a NIC's memory. Each has exactly the length that the cap was charged, and
 * all of a heap's CUDA pools come from one context, whichever thread adds them.
 */
#include "alloc/backends/cuda/driver.h"
#include "alloc/backends/ucx/calls.h"
#include "alloc/backends/ucx/map.h"
#include "alloc/backends/ucx/pool.h"
#include "alloc/base/error.h"
#include "alloc/base/vm.h"

enum {
    ATTACH_GLOBAL = 1 /* CU_MEM_ATTACH_GLOBAL */
};

static uint64_t type_asked(const struct placement *asked)
{
    return asked->flags & RMH_PLACE_NIC ? NIC_MEMORY : asked->memory_type;
}

bool ucx_knows_type(ucp_context_h context, uint64_t type)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK && attributes.memory_types >> type & 1;
}

bool ucx_has_device(const struct source *source)
{
    uint64_t type = type_asked(&source->placement);
    if (type == NIC_MEMORY) {
        return ucx_is_at_least(1, 16); /* A context does not list this type. */
    }
    return type != UCS_MEMORY_TYPE_HOST && ucx_knows_type(ucx_of(source)->context, type) &&
           (!is_cuda_memory(type) || cuda_driver());
}

static rmh_status_t fail_in_cuda(size_t length, int result)
{
    return fail(result == CUDA_OUT_OF_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_UNSUPPORTED,
                "cannot get {size} of GPU memory (CUDA error {count}): the device needs room, and "
                "the CUDA context that the heap began in must outlive it",
                length, result);
}

static int allocate(uint64_t type, size_t length, uint64_t *address)
{
    expects(is_cuda_memory(type) && cuda_driver());
    const struct cuda_driver *cuda = cuda_driver();
    return type == UCS_MEMORY_TYPE_CUDA ? cuda->allocate(address, length)
                                        : cuda->allocate_managed(address, length, ATTACH_GLOBAL);
}

/* Allocates through CUDA's driver, which unlike UCX does not round up, and registers the pool. */
static rmh_status_t map_own(ucp_context_h context, uint64_t type, rmh_region_t *region)
{
    size_t page = vm_page_size();
    uint64_t address;
    int result = allocate(type, region->length, &address);
    if (result == 0 && address % page != 0) {
        cuda_driver()->free(address);
        result = allocate(type, region->length + page, &address);
    }
    if (result != 0) {
        return fail_in_cuda(region->length, result);
    }
    region->base = (void *)round_up(address, page);
    ucs_status_t status = ucx_map(context, 0, (ucs_memory_type_t)type, region);
    if (status != UCS_OK) {
        cuda_driver()->free(address);
        return ucx_fail_to_map(region->length, status);
    }
    region->cookie = (void *)address;
    return RMH_OK;
}

rmh_status_t ucx_device_map(struct source *source, rmh_region_t *region)
{
    expects(!region->base && ucx_has_device(source));
    uint64_t type = type_asked(&source->placement);
    struct cuda_visit visit = {0};
    int result = is_cuda_memory(type) ? cuda_enter_home(&ucx_of(source)->cuda, &visit) : 0;
    if (result != 0) {
        cuda_leave(&visit);
        return fail_in_cuda(region->length, result);
    }
    ucs_status_t mapped = ucx_map(ucx_of(source)->context, 0, (ucs_memory_type_t)type, region);
    rmh_status_t status = RMH_OK;
    /* UCX reports any failure as "no memory", so ask the driver, which gives the real cause. */
    if (is_cuda_memory(type) && (mapped == UNSUITABLE || mapped == UCS_ERR_NO_MEMORY)) {
        status = map_own(ucx_of(source)->context, type, region);
    } else if (mapped == UNSUITABLE) {
        status = fail(RMH_ERR_UNSUPPORTED,
                      "UCX will not give exactly {size} of device memory at a page boundary: "
                      "allocate it yourself, and call rmh_adopt",
                      region->length);
    } else if (mapped != UCS_OK) {
        status = ucx_fail_to_map(region->length, mapped);
    }
    cuda_leave(&visit);
    region->placement = source->placement.flags & RMH_PLACE_NIC;
    return status;
}

void ucx_device_unmap(ucp_context_h context, const rmh_region_t *region)
{
    expects(region->memory_type != UCS_MEMORY_TYPE_HOST);
    struct cuda_visit visit = {0};
    if (is_cuda_memory(region->memory_type)) {
        cuda_enter_context_of(region->base, &visit);
    }
    ucx_unmap(context, region->memh);
    if (region->cookie) {
        cuda_driver()->free((uintptr_t)region->cookie);
    }
    cuda_leave(&visit);
}
