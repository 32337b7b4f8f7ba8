#include "watcher.h"

#include "clock.h"
#include "overlap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucp/api/ucp.h>

typedef struct receipt {
    const watcher_t *watcher;
    rmh_region_t region;
    bool adopted;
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

static rmh_status_t enrol(const watcher_t *watcher, void *base, size_t length, rmh_region_t *region)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
        .address = base,
        .length = length,
    };
    ucp_mem_h memh = NULL;
    if (watcher->ucp_context && ucp_mem_map(watcher->ucp_context, &params, &memh) != UCS_OK) {
        return RMH_ERR_REGISTER;
    }
    *region = (rmh_region_t){.base = base, .length = length, .memh = memh};
    return RMH_OK;
}

static rmh_status_t map(const watcher_t *watcher, size_t length, rmh_region_t *region)
{
    void *base = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) {
        return RMH_ERR_NO_MEMORY;
    }
    rmh_status_t status = enrol(watcher, base, length, region);
    if (status != RMH_OK) {
        munmap(base, length);
    }
    return status;
}

/* Maps new memory if `base` is NULL. */
static rmh_status_t provide(watcher_t *watcher, void *base, size_t length, rmh_region_t *region)
{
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
        status = base ? enrol(watcher, base, length, region) : map(watcher, length, region);
    }
    if (status != RMH_OK) {
        atomic_fetch_sub_explicit(&watcher->bytes, length, memory_order_relaxed);
        return status;
    }
    receipt_t *receipt = must_calloc(1, sizeof *receipt);
    *receipt = (receipt_t){watcher, *region, base != NULL};
    region->cookie = receipt;
    return RMH_OK;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    return provide(context, NULL, length, region);
}

static rmh_status_t adopt(void *context, rmh_region_t *region)
{
    return provide(context, region->base, region->length, region);
}

static rmh_status_t copy(void *context, const rmh_block_t *to, const rmh_block_t *from,
                         size_t length)
{
    (void)context;
    if (length > to->size || length > from->size) {
        fault("a copy of %zu bytes from a block of %zu to one of %zu", length, from->size,
              to->size);
    }
    memcpy(to->address, from->address, length);
    return RMH_OK;
}

static rmh_status_t zero(void *context, const rmh_block_t *block, size_t length)
{
    (void)context;
    if (length > block->size) {
        fault("%zu bytes were to be zeroed in a block of %zu", length, block->size);
    }
    memset(block->address, 0, length);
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
    if (!((const receipt_t *)region->cookie)->adopted) {
        munmap(region->base, region->length);
    }
    atomic_fetch_sub_explicit(&watcher->bytes, region->length, memory_order_relaxed);
    free(region->cookie);
}

rmh_provider_t watcher_provider(watcher_t *watcher)
{
    return (rmh_provider_t){.struct_size = sizeof(rmh_provider_t),
                            .context = watcher,
                            .acquire = acquire,
                            .release = release,
                            .copy = copy,
                            .zero = zero,
                            .adopt = adopt};
}

bool watcher_gave(const watcher_t *watcher, const rmh_region_t *region)
{
    const receipt_t *receipt = region->cookie;
    return receipt && receipt->watcher == watcher && receipt->region.base == region->base &&
           receipt->region.length == region->length && receipt->region.memh == region->memh;
}
