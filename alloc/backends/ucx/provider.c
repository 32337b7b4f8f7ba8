#include "alloc/backends/ucx/provider.h"

#include "alloc/backends/ucx/bytes.h"
#include "alloc/backends/ucx/cache.h"
#include "alloc/backends/ucx/calls.h"
#include "alloc/backends/ucx/device.h"
#include "alloc/backends/ucx/log.h"
#include "alloc/backends/ucx/pool.h"
#include "alloc/base/error.h"
#include "alloc/memory/provider.h"

#include <ucp/api/ucp.h>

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
        ucx_cache_turn_off(config, &params);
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
