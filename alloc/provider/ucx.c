#include "alloc/provider/ucx.h"

#include "alloc/base/error.h"
#include "alloc/provider/provider.h"
#include "alloc/provider/ucx_bytes.h"
#include "alloc/provider/ucx_log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

static rmh_status_t fail_to_map(size_t length, ucs_status_t cause)
{
    rmh_status_t status = cause == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_REGISTER;
    return provider_fail(status, length, ucs_status_string(cause));
}

/* Registers the memory at `address`, or if that is NULL, memory that UCX allocates. */
static ucs_status_t map(ucp_context_h context, void *address, size_t length, rmh_region_t *region)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = address,
        .length = length,
        .flags = address ? 0 : UCP_MEM_MAP_ALLOCATE,
    };
    ucp_mem_h memh;
    ucs_status_t status = ucp_mem_map(context, &params, &memh);
    if (status != UCS_OK) {
        return status;
    }
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
    status = ucp_mem_query(memh, &mapped);
    if (status != UCS_OK) {
        ucp_mem_unmap(context, memh);
        return status;
    }
    region->base = address ? address : mapped.address;
    region->length = address ? length : mapped.length;
    region->memh = memh;
    return UCS_OK;
}

/* The region's cookie is then the mapping, for release() to unmap. */
static ucs_status_t map_own(ucp_context_h context, size_t length, rmh_region_t *region)
{
    void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return UCS_ERR_NO_MEMORY;
    }
    ucs_status_t status = map(context, memory, length, region);
    if (status == UCS_OK) {
        region->cookie = memory;
    } else {
        munmap(memory, length);
    }
    return status;
}

static void release(void *opaque, const rmh_region_t *region)
{
    struct ucx_source *source = opaque;
    if (region->rkey) {
        ucp_rkey_buffer_release((void *)region->rkey);
    }
    ucp_mem_unmap(source->context, region->memh);
    if (region->cookie) {
        munmap(region->cookie, region->length);
    }
}

static rmh_status_t map_and_pack(struct ucx_source *source, size_t length, rmh_region_t *region)
{
    ucs_status_t status = map(source->context, NULL, length, region);
    if (status == UCS_OK && region->length != length) {
        /* UCX rounded up to a huge page, which would pin more than the cap has counted. */
        release(source, region);
        status = map_own(source->context, length, region);
    }
    if (status != UCS_OK) {
        return fail_to_map(length, status);
    }
    void *rkey;
    status = ucp_rkey_pack(source->context, region->memh, &rkey, &region->rkey_length);
    if (status != UCS_OK) {
        release(source, region);
        return fail_to_map(length, status);
    }
    region->rkey = rkey;
    return RMH_OK;
}

static rmh_status_t acquire(void *opaque, size_t length, rmh_region_t *region)
{
    struct ucx_log log;
    ucx_log_hold(&log);
    rmh_status_t status = map_and_pack(opaque, length, region);
    ucx_log_resume();
    return status;
}

static rmh_status_t adopt(void *opaque, rmh_region_t *region)
{
    struct ucx_source *source = opaque;
    ucs_status_t status = map(source->context, region->base, region->length, region);
    void *rkey = NULL;
    if (status == UCS_OK) {
        status = ucp_rkey_pack(source->context, region->memh, &rkey, &region->rkey_length);
    }
    region->rkey = rkey;
    return status == UCS_OK ? RMH_OK : fail_to_map(region->length, status);
}

#if UCP_API_VERSION < UCP_VERSION(1, 16)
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
#endif

/* With a registration cache, unmapping would neither unpin a pool nor revoke its key. */
static void turn_off_registration_cache(ucp_config_t *config)
{
#if UCP_API_VERSION >= UCP_VERSION(1, 16)
    if (!getenv("UCX_RCACHE_ENABLE")) {
        ucp_config_modify(config, "RCACHE_ENABLE", "n");
    }
#else
    /* Without such a device, UCX would warn of an unused setting when a worker is created. */
    if (!getenv("UCX_IB_REG_METHODS") && !getenv("UCX_REG_METHODS") && has_verbs_device()) {
        ucp_config_modify(config, "REG_METHODS", "direct");
    }
#endif
}

static rmh_status_t open_context(ucp_context_h *context)
{
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 | UCP_FEATURE_AM |
                    UCP_FEATURE_TAG,
        .mt_workers_shared = 1,
    };
    struct ucx_log log;
    ucx_log_hold(&log);
    ucp_config_t *config;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status == UCS_OK) {
        turn_off_registration_cache(config);
        status = ucp_init(&params, config, context);
        ucp_config_release(config);
    }
    ucx_log_resume();
    if (status != UCS_OK) {
        error_print("cannot open a UCX context (%s%s%s): check UCX_TLS, UCX_NET_DEVICES and the "
                    "other UCX_ settings",
                    ucs_status_string(status), log.first[0] ? "; " : "", log.first);
        return status == UCS_ERR_NO_MEMORY ? RMH_ERR_NO_MEMORY : RMH_ERR_UNSUPPORTED;
    }
    return RMH_OK;
}

static bool is_thread_safe(ucp_context_h context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_THREAD_MODE};
    return ucp_context_query(context, &attributes) == UCS_OK &&
           attributes.thread_mode == UCS_THREAD_MODE_MULTI;
}

rmh_status_t ucx_open(struct ucx_source *source, struct ucp_context *context,
                      rmh_provider_t *provider)
{
    bool own = !context;
    rmh_status_t status = own ? open_context(&context) : RMH_OK;
    if (status != RMH_OK) {
        return status;
    }
    *source = (struct ucx_source){context, own};
    *provider = (rmh_provider_t){sizeof *provider, source, acquire, release, 0, ucx_copy, ucx_zero, adopt};
    if (!is_thread_safe(context)) {
        return fail(RMH_ERR_INVALID,
                    "the ucp_context is not safe to use from several threads: create it with "
                    "mt_workers_shared = 1 and UCP_PARAM_FIELD_MT_WORKERS_SHARED, on a UCX built "
                    "with --enable-mt");
    }
    return RMH_OK;
}

void ucx_close(struct ucx_source *source)
{
    if (source->owns_context) {
        ucp_cleanup(source->context);
    }
}
