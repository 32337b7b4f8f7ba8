#include "alloc/provider/ucx.h"

#include "alloc/base/error.h"
#include "alloc/provider/provider.h"
#include "alloc/provider/ucx_bytes.h"
#include "alloc/provider/ucx_log.h"
#include "alloc/provider/ucx_pool.h"

#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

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
    *source = (struct ucx_source){.context = context, .owns_context = own};
    *provider = (rmh_provider_t){
        .struct_size = sizeof *provider,
        .context = source,
        .acquire = ucx_acquire,
        .release = ucx_release,
        .granularity = provider->granularity,
        .copy = ucx_copy,
        .zero = ucx_zero,
        .adopt = ucx_adopt,
    };
    if (!is_thread_safe(context)) {
        return fail(RMH_ERR_INVALID,
                    "the ucp_context is not safe to use from several threads: create it with "
                    "mt_workers_shared = 1 and UCP_PARAM_FIELD_MT_WORKERS_SHARED, on a UCX built "
                    "with --enable-mt");
    }
    return RMH_OK;
}

rmh_status_t ucx_place(struct ucx_source *source, struct placement placement, size_t max_bytes,
                       size_t pool_unit)
{
    source->placement = placement;
    if (placement.flags & RMH_PLACE_EXPANDABLE) {
        range_open(&source->range, max_bytes);
    }
    if (!(placement.flags & RMH_PLACE_STRICT)) {
        return RMH_OK;
    }
    rmh_provider_t provider = {.context = source, .acquire = ucx_acquire, .release = ucx_release};
    rmh_region_t trial = {0};
    rmh_status_t status = provider_acquire(&provider, pool_unit, &trial);
    if (status == RMH_OK) {
        provider_release(&provider, &trial);
    }
    return status;
}

void ucx_close(struct ucx_source *source)
{
    if (source->owns_context) {
        ucp_cleanup(source->context);
    }
    range_close(&source->range);
}
