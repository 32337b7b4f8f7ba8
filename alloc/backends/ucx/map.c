#include "alloc/backends/ucx/map.h"

#include "alloc/backends/ucx/cache.h"
#include "alloc/base/vm.h"
#include "alloc/memory/provider.h"

#include <stdbool.h>

rmh_status_t ucx_fail_to_map(size_t length, ucs_status_t cause)
{
    rmh_status_t status = cause == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_REGISTER;
    return provider_fail(status, length, ucs_status_string(cause));
}

ucs_status_t ucx_map(ucp_context_h context, uint64_t placement, ucs_memory_type_t type,
                     rmh_region_t *region)
{
    bool allocate = !region->base || placement & PLACE_AT_BASE;
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS |
                      (type == DETECT_MEMORY_TYPE ? 0 : UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE),
        .address = region->base,
        .length = region->length,
        .flags = (allocate ? UCP_MEM_MAP_ALLOCATE : 0) |
                 (placement & PLACE_AT_BASE ? UCP_MEM_MAP_FIXED : 0) |
                 (placement & RMH_PLACE_LAZY ? UCP_MEM_MAP_NONBLOCK : 0),
        .memory_type = type,
    };
    ucx_cache_drop_stale(context);
    ucp_mem_h memh;
    ucs_status_t status = ucp_mem_map(context, &params, &memh);
    if (status != UCS_OK) {
        return status;
    }
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH |
                                           UCP_MEM_ATTR_FIELD_MEM_TYPE};
    status = ucp_mem_query(memh, &mapped);
    /* UCX may round up to a huge page, which would pin more than the cap has counted. */
    if (status == UCS_OK && allocate &&
        (mapped.length != region->length || mapped.mem_type != type ||
         (uintptr_t)mapped.address % vm_page_size() != 0)) {
        status = UNSUITABLE;
    }
    if (status != UCS_OK) {
        ucx_unmap(context, memh);
        return status;
    }
    region->base = allocate ? mapped.address : region->base;
    region->memh = memh;
    region->memory_type = mapped.mem_type;
    return UCS_OK;
}

void ucx_unmap(ucp_context_h context, ucp_mem_h memh)
{
    ucx_cache_evict(context, memh);
    ucp_mem_unmap(context, memh);
}
