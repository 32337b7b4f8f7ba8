#include "alloc/backends/ucx/map.h"

#include "alloc/backends/ucx/calls.h"
#include "alloc/backends/ucx/log.h"
#include "alloc/base/vm.h"
#include "alloc/memory/provider.h"

#include <stdlib.h>
#include <string.h>
#include <ucm/api/ucm.h>
#include <uct/api/uct.h>

#define LARGEST_PAGE ((size_t)64 << 10)
#define ALL_ADDRESSES ((size_t)1 << 56)

/* UCX does not tell whether a context has a cache, so we give this name to one that we open
 * without. */
#define UNCACHED "rmaheap-uncached"

static bool has_verbs_device(void)
{
    uct_component_h *components;
    unsigned count;
    if (uct_query_components(&components, &count) != UCS_OK) {
        return false;
    }
    bool found = false;
    for (unsigned i = 0; i < count && !found; i++) {
        uct_component_attr_t component = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME |
                                                        UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
        found = uct_component_query(components[i], &component) == UCS_OK &&
                strcmp(component.name, "ib") == 0 && component.md_resource_count != 0;
    }
    uct_release_component_list(components);
    return found;
}

/* The user's variable counts only if UCX's memory events are on: without them, a cache fails. */
static bool user_chooses(const char *variable)
{
    return ucx_has_events() && getenv(variable);
}

void ucx_cache_turn_off(ucp_config_t *config, ucp_params_t *params)
{
    bool for_context = user_chooses("UCX_RCACHE_ENABLE");
    /* Before UCX 1.16 a verbs device has a second cache. */
    bool for_device = user_chooses("UCX_IB_REG_METHODS") || user_chooses("UCX_REG_METHODS");
    if (!for_context && !for_device) {
        params->field_mask |= UCP_PARAM_FIELD_NAME;
        params->name = UNCACHED;
    }
    if (!for_context) {
        ucp_config_modify(config, "RCACHE_ENABLE", "n");
    }
    /* Without a verbs device, UCX would warn of an unused setting when a worker is created. */
    if (!ucx_is_at_least(1, 16) && !for_device && has_verbs_device()) {
        ucp_config_modify(config, "REG_METHODS", "direct");
    }
}

static bool may_have_cache(ucp_context_h context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_NAME};
    return ucx_has_events() && (ucp_context_query(context, &attributes) != UCS_OK ||
                                strcmp(attributes.name, UNCACHED) != 0);
}

/*
 * A cache drops unmapped ranges only at its next miss. This causes a miss by mapping a spare page.
 * The cache drops them before it registers that page, so a failure to register does no harm.
 */
static void cause_miss(ucp_context_h context)
{
    static char spare[2 * LARGEST_PAGE];
    const ucp_mem_map_params_t page = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .address = (void *)round_up((uintptr_t)spare, LARGEST_PAGE),
        .length = min_size(vm_page_size(), LARGEST_PAGE),
        .memory_type = UCS_MEMORY_TYPE_HOST,
    };
    ucm_vm_munmap(page.address, page.length);
    struct ucx_log log;
    ucx_log_hold(&log);
    ucp_mem_h memh;
    if (ucp_mem_map(context, &page, &memh) == UCS_OK) {
        ucm_vm_munmap(page.address, page.length); /* so that the page does not stay pinned */
        ucp_mem_unmap(context, memh);
    }
    ucx_log_resume();
}

rmh_status_t ucx_fail_to_map(size_t length, ucs_status_t cause)
{
    expects(cause != UCS_OK);
    rmh_status_t status = cause == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_REGISTER;
    return provider_fail(status, length, ucs_status_string(cause));
}

ucs_status_t ucx_map(ucp_context_h context, uint64_t placement, ucs_memory_type_t type,
                     rmh_region_t *region)
{
    expects(region->length != 0 && !region->memh);
    expects(region->base || !(placement & PLACE_AT_BASE));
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
    /* Empty the caches if UCX no longer hears of unmaps, as when libfabric has patched munmap after
     * it. */
    if (may_have_cache(context) && ucm_test_events(UCM_EVENT_VM_UNMAPPED) != UCS_OK) {
        ucm_vm_munmap(NULL, ALL_ADDRESSES);
    }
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
    expects(memh);
    /*
     * Remove the handle's range from the caches, so that ucp_mem_unmap unpins it and revokes its
     * key. Telling UCX that the range is unmapped works whoever has patched munmap, and also for a
     * range that stays mapped. A registration that is in use leaves the cache, and ends with its
     * last handle.
     */
    ucp_mem_attr_t range = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
    if (may_have_cache(context) && ucp_mem_query(memh, &range) == UCS_OK) {
        ucm_vm_munmap(range.address, range.length);
        cause_miss(context);
    }
    ucp_mem_unmap(context, memh);
}
