#include "alloc/provider/ucx_pool.h"

#include "alloc/base/vm.h"
#include "alloc/provider/host.h"
#include "alloc/provider/nodes.h"
#include "alloc/provider/pages.h"
#include "alloc/provider/provider.h"
#include "alloc/provider/ucx_log.h"
#include "alloc/provider/ucx_source.h"

#include <sys/mman.h>
#include <ucp/api/ucp.h>

/* UCX allocated, but not what was wanted, and has the memory back. */
#define UNSUITABLE UCS_ERR_CANCELED

/* A placement of our own: UCX allocates at the region's base, over what is mapped there. */
#define PLACE_AT_BASE (UINT64_C(1) << 63)

#if UCP_API_VERSION >= UCP_VERSION(1, 16)
#define NIC_MEMORY UCS_MEMORY_TYPE_RDMA
#else
#define NIC_MEMORY UCS_MEMORY_TYPE_HOST
#endif

static rmh_status_t fail_to_map(size_t length, ucs_status_t cause)
{
    rmh_status_t status = cause == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_REGISTER;
    return provider_fail(status, length, ucs_status_string(cause));
}

/* Registers the region's range, or if it has no base, memory of `type` that UCX allocates. */
static ucs_status_t map(ucp_context_h context, uint64_t placement, ucs_memory_type_t type,
                        rmh_region_t *region)
{
    bool allocate = !region->base || placement & PLACE_AT_BASE;
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .address = region->base,
        .length = region->length,
        .flags = (allocate ? UCP_MEM_MAP_ALLOCATE : 0) |
                 (placement & PLACE_AT_BASE ? UCP_MEM_MAP_FIXED : 0) |
                 (placement & RMH_PLACE_LAZY ? UCP_MEM_MAP_NONBLOCK : 0),
        .memory_type = type,
    };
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
        ucp_mem_unmap(context, memh);
        return status;
    }
    region->base = allocate ? mapped.address : region->base;
    region->memh = memh;
    region->memory_type = mapped.mem_type;
    return UCS_OK;
}

static bool knows_type(ucp_context_h context, uint64_t type)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    return ucp_context_query(context, &attributes) == UCS_OK && attributes.memory_types >> type & 1;
}

static bool map_device(ucp_context_h context, const struct placement *asked, rmh_region_t *region)
{
    uint64_t nic = asked->flags & RMH_PLACE_NIC;
    ucs_memory_type_t type = nic ? NIC_MEMORY : (ucs_memory_type_t)asked->memory_type;
    if (type == UCS_MEMORY_TYPE_HOST || (!nic && !knows_type(context, type)) ||
        map(context, 0, type, region) != UCS_OK) {
        return false;
    }
    region->placement = nic;
    return true;
}

static ucs_status_t map_allocated(ucp_context_h context, const struct placement *asked,
                                  rmh_region_t *region)
{
    /* A NIC pins pages as UCX allocates them, and then they cannot move. */
    struct node_policy earlier;
    bool steered = nodes_bind_thread(asked->numa_nodes, &earlier);
    ucs_status_t status = map(context, asked->flags, UCS_MEMORY_TYPE_HOST, region);
    if (steered) {
        nodes_restore_thread(&earlier);
    }
    if (status != UCS_OK) {
        return status;
    }
    bool bound = steered && nodes_bind(region->base, region->length, asked->numa_nodes);
    /* UCX may have taken huge pages, of which the nodes may have none: find out now. */
    bool populate = steered || asked->flags & RMH_PLACE_PREFAULT;
    if (bound != steered || (populate && !pages_populate(region->base, region->length))) {
        ucp_mem_unmap(context, region->memh);
        *region = (rmh_region_t){.length = region->length};
        return UNSUITABLE;
    }
    region->placement = (bound ? RMH_PLACE_NUMA : 0) | (asked->flags & RMH_PLACE_PREFAULT);
    return UCS_OK;
}

static ucs_status_t map_own(struct ucx_source *source, const struct placement *asked,
                            rmh_region_t *region)
{
    if (!host_map(asked, &source->range, region)) {
        return UCS_ERR_NO_MEMORY;
    }
    ucs_status_t status = map(source->context, asked->flags, UCS_MEMORY_TYPE_HOST, region);
    if (status != UCS_OK) {
        host_unmap(&source->range, region);
    }
    return status;
}

static ucs_status_t map_host(struct ucx_source *source, const struct placement *asked,
                             rmh_region_t *region)
{
    bool lazy = asked->flags & RMH_PLACE_LAZY;
    bool own =
        asked->flags & (PLACE_ANY_HUGE | RMH_PLACE_EXPANDABLE) || (lazy && asked->numa_nodes);
    ucs_status_t status = own ? UNSUITABLE : map_allocated(source->context, asked, region);
    if (status == UNSUITABLE) {
        status = map_own(source, asked, region);
    }
    if (status != UCS_OK) {
        return status;
    }
    if (lazy && pages_resident(region->base, region->length) < region->length) {
        region->placement |= RMH_PLACE_LAZY;
    }
    if (asked->flags & RMH_PLACE_NO_DUMP &&
        madvise(region->base, region->length, MADV_DONTDUMP) == 0) {
        region->placement |= RMH_PLACE_NO_DUMP;
    }
    return UCS_OK;
}

/* Releases the region if it fails. */
static ucs_status_t pack(struct ucx_source *source, rmh_region_t *region)
{
    void *rkey;
    ucs_status_t status = ucp_rkey_pack(source->context, region->memh, &rkey, &region->rkey_length);
    if (status == UCS_OK) {
        region->rkey = rkey;
    } else {
        ucx_release(source, region);
    }
    return status;
}

rmh_status_t ucx_acquire(void *opaque, size_t length, rmh_region_t *region)
{
    struct ucx_source *source = opaque;
    struct placement asked = source->placement;
    if (asked.flags & RMH_PLACE_NUMA && !asked.numa_nodes) {
        asked.numa_nodes = nodes_here();
    }
    region->length = length;
    struct ucx_log log;
    ucx_log_hold(&log);
    ucs_status_t mapped =
        map_device(source->context, &asked, region) ? UCS_OK : map_host(source, &asked, region);
    mapped = mapped == UCS_OK ? pack(source, region) : mapped;
    ucx_log_resume();
    if (mapped != UCS_OK) {
        return fail_to_map(length, mapped);
    }
    rmh_status_t status = placement_enforce(&asked, region);
    if (status != RMH_OK) {
        ucx_release(source, region);
    }
    return status;
}

rmh_status_t ucx_acquire_at(void *opaque, void *address, size_t length, rmh_region_t *region)
{
    struct ucx_source *source = opaque;
    uint64_t asked = source->placement.flags;
    rmh_region_t got = {.base = address, .length = length};
    struct ucx_log log;
    ucx_log_hold(&log);
    ucs_status_t status = map(source->context, asked | PLACE_AT_BASE, UCS_MEMORY_TYPE_HOST, &got);
    status = status == UCS_OK ? pack(source, &got) : status;
    ucx_log_resume();
    if (status != UCS_OK) {
        return fail_to_map(length, status);
    }
    if (asked & RMH_PLACE_PREFAULT && pages_populate(address, length)) {
        got.placement |= RMH_PLACE_PREFAULT;
    }
    if (asked & RMH_PLACE_LAZY && pages_resident(address, length) < length) {
        got.placement |= RMH_PLACE_LAZY;
    }
    *region = got;
    return RMH_OK;
}

rmh_status_t ucx_adopt(void *opaque, rmh_region_t *region)
{
    struct ucx_source *source = opaque;
    *region = (rmh_region_t){.base = region->base, .length = region->length, .id = region->id};
    struct ucx_log log;
    ucx_log_hold(&log);
    ucs_status_t status = map(source->context, 0, UCS_MEMORY_TYPE_UNKNOWN, region);
    status = status == UCS_OK ? pack(source, region) : status;
    ucx_log_resume();
    return status == UCS_OK ? RMH_OK : fail_to_map(region->length, status);
}

void ucx_release(void *opaque, const rmh_region_t *region)
{
    struct ucx_source *source = opaque;
    if (region->rkey) {
        ucp_rkey_buffer_release((void *)region->rkey);
    }
    ucp_mem_unmap(source->context, region->memh);
    host_unmap(&source->range, region);
}
