/* Work for callgrind to count, from an empty heap: a cost for each block or pool that must not
 * grow. */
#include "harness/fail.h"
#include "harness/status.h"
#include "probes.h"
#include "stock.h"

#include <stdio.h>

#define COUNTED __attribute__((noinline))

/* Each leaves a hole that is long enough for the next, but misaligned. */
COUNTED static void counted_aligned(stock_t *stock, uint32_t count, uint32_t *operations)
{
    for (uint32_t i = 0; i < count; i++) {
        rmh_block_t block;
        require_ok(rmh_alloc_block(stock->heap, 16 * KIB, 64 * KIB, 0, &block));
        stock->blocks[i] = block.address;
    }
    require_ok(rmh_free_batch(stock->heap, count, stock->blocks));
    *operations += count;
}

/* Every other pool outlives the first trim. */
COUNTED static void counted_pools(stock_t *stock, uint32_t count, uint32_t *operations)
{
    require_ok(rmh_alloc_batch(stock->heap, 2 * MIB, 0, 0, count, stock->blocks));
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    while (rmh_heap_pool_stats(stock->heap, pool.id, &pool) == RMH_OK) {
        ++*operations;
    }
    for (uint32_t half = 0; half < 2; half++) {
        for (uint32_t i = half; i < count; i += 2) {
            require_ok(rmh_free(stock->heap, stock->blocks[i]));
        }
        rmh_trim(stock->heap, 0);
    }
    if (stock_stats(stock).pools != 0) {
        fail("trim has left a pool");
    }
}

void probe_growing(bool aligned, uint32_t count)
{
    stock_t stock = stock_create((shape_t){.slots = count});
    stock_open(&stock, (rmh_config_t){.max_pool_bytes = aligned ? 0 : 2 * MIB});
    uint32_t operations = 0;
    (aligned ? counted_aligned : counted_pools)(&stock, count, &operations);
    printf("operations %u\n", operations);
    stock_destroy(&stock);
}
