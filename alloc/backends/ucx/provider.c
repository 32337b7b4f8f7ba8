#include "alloc/backends/ucx/provider.h"

#include "alloc/backends/ucx/bytes.h"
#include "alloc/backends/ucx/calls.h"
#include "alloc/backends/ucx/log.h"
#include "alloc/backends/ucx/map.h"
#include "alloc/backends/ucx/pool.h"
#include "alloc/base/error.h"
#include "alloc/base/vm.h"

#include <stdlib.h>
#include <ucp/api/ucp.h>

void ucx_deregister(struct ucp_context *context, const rmh_region_t *region)
{
    expects(region->memh);
    if (region->rkey) {
        ucp_rkey_buffer_release((void *)region->rkey);
    }
    if (region->memory_type == UCS_MEMORY_TYPE_HOST) {
        ucx_unmap(context, region->memh);
    } else {
        ucx_device_unmap(context, region);
    }
}

void ucx_release(void *opaque, const rmh_region_t *region)
{
    struct source *source = opaque;
    ucx_deregister(ucx_of(source)->context, region);
    if (region->memory_type == UCS_MEMORY_TYPE_HOST) {
        host_unmap(&source->range, region);
    }
}

/* Packs the key of a mapped region. After a failure the region is still mapped. */
static rmh_status_t pack(ucp_context_h context, rmh_region_t *region)
{
    expects(region->memh && !region->rkey);
    struct cuda_visit visit = {0};
    if (is_cuda_memory(region->memory_type)) {
        cuda_enter_context_of(region->base, &visit);
    }
    void *rkey;
    ucs_status_t status = ucp_rkey_pack(context, region->memh, &rkey, &region->rkey_length);
    cuda_leave(&visit);
    if (status != UCS_OK) {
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
    if (status == RMH_OK) {
        status = pack(ucx_of(source)->context, region);
        status = status == RMH_OK ? placement_enforce(&asked, region) : status;
        if (status != RMH_OK) {
            ucx_release(source, region);
        }
    }
    ucx_log_resume();
    return status;
}

static rmh_status_t acquire_on_host(void *opaque, size_t length, rmh_region_t *region)
{
    struct source *source = opaque;
    rmh_status_t status = placement_allow_host(&source->placement, length, ucx_has_device(source));
    return status == RMH_OK ? acquire(source, false, length, region) : status;
}

static rmh_status_t acquire_pool(void *opaque, size_t length, rmh_region_t *region)
{
    return ucx_has_device(opaque) ? acquire(opaque, true, length, region)
                                  : acquire_on_host(opaque, length, region);
}

static rmh_status_t acquire_at(struct source *source, uint64_t placement, void *address,
                               size_t length, rmh_region_t *region)
{
    expects(address && length % vm_page_size() == 0);
    rmh_region_t got = {.base = address, .length = length};
    struct ucx_log log;
    ucx_log_hold(&log);
    rmh_status_t status = ucx_host_map_at(ucx_of(source), placement, &got);
    bool is_left_mapped = status != RMH_OK && got.memh;
    if (status == RMH_OK && (status = pack(ucx_of(source)->context, &got)) != RMH_OK) {
        ucx_release(source, &got);
    }
    ucx_log_resume();
    if (status == RMH_OK || is_left_mapped) {
        *region = got;
    }
    return status;
}

rmh_status_t ucx_acquire_at(struct source *source, void *address, size_t length,
                            rmh_region_t *region)
{
    return acquire_at(source, source->placement.flags, address, length, region);
}

/* Of the heap's placement, a ring takes only who may attach it. */
static rmh_status_t acquire_ring(struct source *source, void *address, size_t length,
                                 rmh_region_t *region)
{
    return acquire_at(source, source->placement.flags & RMH_PLACE_GROUP, address, length, region);
}

rmh_status_t ucx_register(struct ucp_context *context, rmh_region_t *region)
{
    expects(context && region->base);
    *region = (rmh_region_t){.base = region->base,
                             .length = region->length,
                             .id = region->id,
                             .placement = region->placement};
    struct ucx_log log;
    ucx_log_hold(&log);
    /* Without a CUDA context, UCX can take a GPU's memory for the host's. */
    struct cuda_visit visit = {0};
    if (ucx_knows_type(context, UCS_MEMORY_TYPE_CUDA)) {
        cuda_enter_context_of(region->base, &visit);
    }
    ucs_status_t mapped = ucx_map(context, 0, DETECT_MEMORY_TYPE, region);
    cuda_leave(&visit);
    rmh_status_t status =
        mapped == UCS_OK ? pack(context, region) : ucx_fail_to_map(region->length, mapped);
    if (mapped == UCS_OK && status != RMH_OK) {
        ucx_deregister(context, region);
    }
    ucx_log_resume();
    return status;
}

static rmh_status_t adopt(void *opaque, rmh_region_t *region)
{
    return ucx_register(ucx_of(opaque)->context, region);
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

/* The first real pool chooses the GPU, so this forgets any that a trial pool has chosen. */
static void start(struct source *source)
{
    expects(ucx_of(source)->context);
    cuda_home_close(&ucx_of(source)->cuda);
    if (is_cuda_memory(source->placement.memory_type) && ucx_has_device(source)) {
        cuda_home_open(&ucx_of(source)->cuda);
    }
}

static void close_source(struct source *source)
{
    struct ucx *ucx = ucx_of(source);
    if (ucx->owns_context) {
        ucp_cleanup(ucx->context);
    }
    cuda_home_close(&ucx->cuda);
    free(ucx);
    source->backend = NULL;
}

static const struct source_hooks hooks = {
    .provider = {.acquire = acquire_pool,
                 .release = ucx_release,
                 .copy = ucx_copy,
                 .zero = ucx_zero,
                 .adopt = adopt},
    .start = start,
    .has_device = ucx_has_device,
    .fallback = acquire_on_host,
    .acquire_ring = acquire_ring,
    .close = close_source,
};

rmh_status_t ucx_open(struct source *source, struct ucp_context *context)
{
    expects(!source->hooks);
    struct ucx *ucx = calloc(1, sizeof *ucx);
    if (!ucx) {
        return fail(RMH_ERR_NO_MEMORY, "cannot open the UCX provider: free memory");
    }
    source->backend = ucx;
    source->hooks = &hooks;
    ucx->context = context;
    rmh_status_t status = ucx_calls_open();
    if (status == RMH_OK && !context) {
        status = open_context(&ucx->context);
        ucx->owns_context = status == RMH_OK;
    }
    status = status == RMH_OK ? ucx_check_context(ucx->context) : status;
    return status == RMH_OK ? ucx_shm_read_order(ucx->context, &ucx->shm_order) : status;
}

struct ucp_context *ucx_context(const struct source *source)
{
    return source->hooks == &hooks ? ucx_of(source)->context : NULL;
}
