#include "watcher.h"

#include "overlap.h"
#include "tally.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>

typedef struct receipt {
    const watcher_t *watcher;
    rmh_region_t region;
} receipt_t;

/* Sometimes stalls for longer than other threads wait before they take over. */
static rmh_status_t misbehave(watcher_t *watcher)
{
    uint64_t random = atomic_fetch_add_explicit(&watcher->random, 1, memory_order_relaxed);
    if (random_below(&random, 8) == 0) {
        sleep_seconds(0.001 * (double)random_below(&random, 30));
    }
    if (random_below(&random, 3) != 0) {
        return RMH_OK;
    }
    return random_below(&random, 2) ? RMH_ERR_REGISTER : RMH_ERR_NO_MEMORY;
}

static rmh_status_t map(const watcher_t *watcher, size_t length, rmh_region_t *region)
{
    void *base = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        return RMH_ERR_NO_MEMORY;
    }
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = base,
        .length = length,
    };
    ucp_mem_h memh = NULL;
    if (watcher->ucp_context && ucp_mem_map(watcher->ucp_context, &params, &memh) != UCS_OK) {
        munmap(base, length);
        return RMH_ERR_REGISTER;
    }
    *region = (rmh_region_t){.base = base, .length = length, .memh = memh};
    return RMH_OK;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    watcher_t *watcher = context;
    size_t total =
        length + atomic_fetch_add_explicit(&watcher->bytes, length, memory_order_relaxed);
    if (watcher->max_bytes && total > watcher->max_bytes) {
        fault("%zu bytes are registered, over the cap of %zu", total, watcher->max_bytes);
    }
    if (watcher->max_pool_bytes && length > watcher->max_pool_bytes) {
        fault("a pool of %zu bytes is over the cap of %zu", length, watcher->max_pool_bytes);
    }
    rmh_status_t status = watcher->flaky ? misbehave(watcher) : RMH_OK;
    if (status == RMH_OK) {
        status = map(watcher, length, region);
    }
    if (status != RMH_OK) {
        atomic_fetch_sub_explicit(&watcher->bytes, length, memory_order_relaxed);
        return status;
    }
    receipt_t *receipt = must_calloc(1, sizeof *receipt);
    *receipt = (receipt_t){watcher, *region};
    region->cookie = receipt;
    return RMH_OK;
}

static void release(void *context, const rmh_region_t *region)
{
    watcher_t *watcher = context;
    if (!watcher_gave(watcher, region)) {
        fault("the region at %p was released but never acquired", region->base);
    }
    if (overlap_clear(region->base, region->length)) {
        fault("the region at %p was released with a live block in it", region->base);
    }
    if (region->memh) {
        ucp_mem_unmap(watcher->ucp_context, region->memh);
    }
    munmap(region->base, region->length);
    atomic_fetch_sub_explicit(&watcher->bytes, region->length, memory_order_relaxed);
    free(region->cookie);
}

rmh_provider_t watcher_provider(watcher_t *watcher)
{
    return (rmh_provider_t){sizeof(rmh_provider_t), watcher, acquire, release, 0};
}

bool watcher_gave(const watcher_t *watcher, const rmh_region_t *region)
{
    const receipt_t *receipt = region->cookie;
    return receipt && receipt->watcher == watcher && receipt->region.base == region->base &&
           receipt->region.length == region->length && receipt->region.memh == region->memh;
}
