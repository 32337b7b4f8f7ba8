#include "stock.h"
#include "harness/fail.h"
#include "harness/status.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    SEED = 1
};

/* As from mmap, pools are aligned to a page and no further. One thread at a time allocates. */
static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    static uintptr_t end = (uintptr_t)1 << 44;
    uintptr_t base = end + (uintptr_t)sysconf(_SC_PAGESIZE);
    end = base + length;
    region->base = (void *)base;
    region->length = length;
    return RMH_OK;
}

static void release(void *context, const rmh_region_t *region)
{
    (void)context;
    (void)region;
}

void *must_alloc(rmh_heap_t *heap, size_t size)
{
    void *block = rmh_alloc(heap, size);
    if (block == NULL) {
        fail_with_last_error();
    }
    return block;
}

stock_t stock_create(shape_t shape)
{
    return (stock_t){
        .shape = shape,
        .random = SEED,
        .blocks = zeroed(shape.slots * sizeof(void *)),
        .sizes = zeroed(shape.slots * sizeof(uint32_t)),
    };
}

void stock_open(stock_t *stock, rmh_config_t config)
{
    static const rmh_provider_t unmapped = {
        .struct_size = sizeof unmapped, .acquire = acquire, .release = release};
    config.struct_size = sizeof config;
    config.provider = &unmapped;
    config.flags |= RMH_IGNORE_ENV;
    require_ok(rmh_heap_create(&config, &stock->heap));
}

void stock_fill_slot(stock_t *stock, uint32_t slot)
{
    stock->sizes[slot] = random_between(&stock->random, stock->shape.least, stock->shape.most);
    stock->blocks[slot] = must_alloc(stock->heap, stock->sizes[slot]);
}

void stock_free_slot(stock_t *stock, uint32_t slot)
{
    require_ok(rmh_free_sized(stock->heap, stock->blocks[slot], stock->sizes[slot]));
}

void stock_fill(stock_t *stock)
{
    for (uint32_t slot = 0; slot < stock->shape.slots; slot++) {
        stock_fill_slot(stock, slot);
    }
}

void stock_churn(stock_t *stock, uint64_t operations)
{
    for (uint64_t i = 0; i < operations; i++) {
        uint32_t slot = random_between(&stock->random, 0, stock->shape.slots - 1);
        stock_free_slot(stock, slot);
        stock_fill_slot(stock, slot);
    }
}

rmh_stats_t stock_stats(const stock_t *stock)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    require_ok(rmh_heap_stats(stock->heap, &stats));
    return stats;
}

void stock_destroy(stock_t *stock)
{
    require_ok(rmh_heap_destroy(stock->heap, RMH_FORCE));
    free(stock->blocks);
    free(stock->sizes);
}
