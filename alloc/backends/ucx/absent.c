/*
 * What stands in for the rest of this folder, and for alloc/symmetric, under RMH_WITH_UCX=OFF.
 *
 * The library exports the same symbols either way, so a program links with both builds.
 */
#include <rmaheap_symmetric.h>
#include <rmaheap_ucx.h>

#include "alloc/backends/ucx/provider.h"
#include "alloc/base/error.h"

/* Each function below ignores its arguments, except to clear a result. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static rmh_status_t refuse(const char *call, const char *alternative)
{
    return fail(RMH_ERR_UNSUPPORTED,
                "{text} needs UCX, and this rmaheap was built without it: {text}rebuild rmaheap "
                "with -DRMH_WITH_UCX=ON",
                call, alternative);
}

/* The provider. */

rmh_status_t ucx_open(struct source *source, struct ucp_context *context)
{
    return refuse("a heap with the default provider",
                  "set RMH_NO_UCX in its flags, give it a provider, or ");
}

struct ucp_context *ucx_context(const struct source *source)
{
    return NULL;
}

rmh_status_t rmh_ucx_registration(struct ucp_context *context, rmh_registration_t *registration)
{
    return refuse(__func__, "use another kind of registration, or ");
}

/* Peers. */

static rmh_status_t refuse_remote(const char *call, rmh_remote_t **remote)
{
    if (remote) {
        *remote = NULL;
    }
    return refuse(call, "use rmh_remote_create_on, or ");
}

rmh_status_t rmh_remote_create(struct ucp_worker *worker, struct ucp_ep *endpoint,
                               rmh_remote_t **remote)
{
    return refuse_remote(__func__, remote);
}

rmh_status_t rmh_ucx_remote_create(struct ucp_worker *worker, struct ucp_ep *endpoint,
                                   size_t registration, rmh_remote_t **remote)
{
    return refuse_remote(__func__, remote);
}

rmh_status_t rmh_free_after_flush(rmh_heap_t *heap, void *address, struct ucp_worker *worker,
                                  struct ucp_ep *endpoint, rmh_flushed_fn *flushed, void *context)
{
    return refuse(__func__, "use rmh_free_deferred and rmh_drained, or ");
}

/* The symmetric heap. None can exist, so a lookup answers as it does for NULL. */

rmh_status_t rmh_symmetric_create(const rmh_symmetric_config_t *config, rmh_symmetric_t **symmetric)
{
    if (symmetric) {
        *symmetric = NULL;
    }
    return refuse(__func__, "");
}

rmh_status_t rmh_symmetric_destroy(rmh_symmetric_t *symmetric, unsigned flags)
{
    return refuse(__func__, "");
}

rmh_status_t rmh_symmetric_alloc(rmh_symmetric_t *symmetric, size_t size, size_t alignment,
                                 unsigned flags, rmh_block_t *block)
{
    return refuse(__func__, "");
}

rmh_status_t rmh_symmetric_realloc(rmh_symmetric_t *symmetric, void *address, size_t size,
                                   size_t alignment, unsigned flags, rmh_block_t *block)
{
    return refuse(__func__, "");
}

rmh_status_t rmh_symmetric_free(rmh_symmetric_t *symmetric, void *address)
{
    return refuse(__func__, "");
}

rmh_status_t rmh_symmetric_grow(rmh_symmetric_t *symmetric, size_t bytes)
{
    return refuse(__func__, "");
}

rmh_status_t rmh_symmetric_barrier(rmh_symmetric_t *symmetric)
{
    return refuse(__func__, "");
}

rmh_status_t rmh_symmetric_resolve(const rmh_symmetric_t *symmetric, int rank, uint64_t offset,
                                   size_t length, rmh_target_t *target)
{
    return refuse(__func__, "");
}

uint64_t rmh_symmetric_offset(const rmh_symmetric_t *symmetric, const void *address)
{
    return UINT64_MAX;
}

void *rmh_symmetric_address(const rmh_symmetric_t *symmetric, uint64_t offset)
{
    return NULL;
}

int rmh_symmetric_owner(const rmh_symmetric_t *symmetric, uint64_t offset)
{
    return RMH_NO_RANK;
}

struct ucp_worker *rmh_symmetric_worker(const rmh_symmetric_t *symmetric)
{
    return NULL;
}

struct ucp_ep *rmh_symmetric_endpoint(const rmh_symmetric_t *symmetric, int rank)
{
    return NULL;
}

rmh_heap_t *rmh_symmetric_slice(const rmh_symmetric_t *symmetric)
{
    return NULL;
}

rmh_peer_t *rmh_symmetric_peer(const rmh_symmetric_t *symmetric, int rank)
{
    return NULL;
}

rmh_remote_t *rmh_symmetric_remote(const rmh_symmetric_t *symmetric, int rank)
{
    return NULL;
}

/* NOLINTEND(misc-unused-parameters) */
