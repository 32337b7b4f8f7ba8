#include "alloc/provider/ucx.h"

#include "alloc/base/error.h"
#include "alloc/provider/provider.h"
#include "alloc/provider/ucx_bytes.h"
#include "alloc/provider/ucx_calls.h"
#include "alloc/provider/ucx_device.h"
#include "alloc/provider/ucx_load.h"
#include "alloc/provider/ucx_log.h"
#include "alloc/provider/ucx_pool.h"
#include "alloc/provider/ucx_version.h"

#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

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

/* Without its memory events UCX can have no cache, and would fail if it were told to. */
static bool user_chooses(const char *variable)
{
    return getenv(variable) && !ucx_load_stopped_events();
}

/* With a registration cache, unmapping would neither unpin a pool nor revoke its key. */
static void turn_off_registration_cache(ucp_config_t *config)
{
    if (!user_chooses("UCX_RCACHE_ENABLE")) {
        ucp_config_modify(config, "RCACHE_ENABLE", "n");
    }
    /*
     * Before 1.16 a verbs device has a second cache. Without such a device, UCX would warn of an
     * unused setting when a worker is created.
     */
    if (!ucx_is_at_least(1, 16) && !user_chooses("UCX_IB_REG_METHODS") &&
        !user_chooses("UCX_REG_METHODS") && has_verbs_device()) {
        ucp_config_modify(config, "REG_METHODS", "direct");
    }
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

rmh_status_t ucx_check_context(struct ucp_context *context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_THREAD_MODE};
    if (ucp_context_query(context, &attributes) != UCS_OK ||
        attributes.thread_mode != UCS_THREAD_MODE_MULTI) {
        return fail(RMH_ERR_INVALID,
                    "the ucp_context is not safe to use from several threads: create it with "
                    "mt_workers_shared = 1 and UCP_PARAM_FIELD_MT_WORKERS_SHARED, on a UCX built "
                    "with --enable-mt");
    }
    return RMH_OK;
}

rmh_status_t ucx_open(struct source *source, struct ucp_context *context, rmh_provider_t *provider)
{
    bool own = !context;
    rmh_status_t status = ucx_calls_open();
    if (status == RMH_OK && own) {
        status = open_context(&context);
    }
    if (status != RMH_OK) {
        return status;
    }
    source->context = context;
    source->owns_context = own;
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
    return ucx_check_context(context);
}

bool ucx_fallback(const rmh_provider_t *provider, rmh_provider_t *fallback)
{
    *fallback = *provider;
    fallback->acquire = ucx_acquire_on_host;
    return provider->acquire == ucx_acquire && ucx_has_device(provider->context);
}

static rmh_status_t try_pool(struct source *source, size_t length)
{
    rmh_provider_t provider = {.context = source, .acquire = ucx_acquire, .release = ucx_release};
    rmh_provider_t fallback;
    rmh_region_t trial = {0};
    rmh_status_t status = provider_acquire(&provider, length, &trial);
    if (status == RMH_ERR_NO_MEMORY && ucx_fallback(&provider, &fallback)) {
        trial = (rmh_region_t){0};
        status = provider_acquire(&fallback, length, &trial);
    }
    if (status == RMH_OK) {
        provider_release(&provider, &trial);
    }
    cuda_home_close(&source->cuda); /* A trial is not the first pool, which chooses the GPU. */
    return status;
}

rmh_status_t ucx_place(struct source *source, size_t pool_unit)
{
    struct placement placement = source->placement;
    rmh_status_t status = placement.flags & RMH_PLACE_STRICT ? try_pool(source, pool_unit) : RMH_OK;
    if (is_cuda_memory(placement.memory_type) && ucx_has_device(source)) {
        cuda_home_open(&source->cuda);
    }
    return status;
}

void ucx_close(struct source *source)
{
    if (source->owns_context) {
        ucp_cleanup(source->context);
    }
    cuda_home_close(&source->cuda);
}
