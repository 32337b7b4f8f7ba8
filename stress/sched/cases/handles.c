/* Cache handles, which other threads drain as they do a thread's own cache. */
#include "case.h"

static rmh_cache_t *handle;
static void *popped;

static void pop(void)
{
    rmh_block_t block;
    rmh_status_t status = rmh_cache_alloc(handle, 2 * KIB, 0, RMH_NO_WAIT, &block);
    if (status == RMH_ERR_AGAIN) {
        return;
    }
    if (status != RMH_OK) {
        fault("rmh_cache_alloc: %s", rmh_last_error());
    }
    record_block(block);
    popped = block.address;
}

static void cache_a_block(void)
{
    if (rmh_cache_create(heap, &handle) != RMH_OK) {
        fault("rmh_cache_create: %s", rmh_last_error());
    }
    pop();
    forget_block(popped);
    if (rmh_cache_free(handle, popped) != RMH_OK) {
        fault("rmh_cache_free: %s", rmh_last_error());
    }
}

static void drain_caches(void)
{
    rmh_trim(heap, SIZE_MAX);
}

static void destroy_handle(void)
{
    rmh_cache_destroy(handle);
}

static const struct sched_case drain = {
    .name = "handle-drain",
    .summary = "a handle that has moved to another thread is drained while in use",
    .config = ONE_PAGE_HEAP(),
    .setup = cache_a_block,
    .actors = {{attach, pop}, {attach, drain_caches, true}},
    .paths = {"cache_drained"},
};
SCHED_CASE(drain)

static const struct sched_case destroy = {
    .name = "handle-destroy",
    .summary = "a handle is destroyed while it is being drained",
    .config = ONE_PAGE_HEAP(),
    .setup = cache_a_block,
    .actors = {{attach, destroy_handle, true}, {attach, drain_caches, true}},
    .paths = {"cache_drained"},
};
SCHED_CASE(destroy)
