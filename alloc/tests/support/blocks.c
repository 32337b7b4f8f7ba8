#include "blocks.h"

#include <stdlib.h>

#include "check.h"

bool range_contains(const void *base, size_t length, const void *address)
{
    return (uintptr_t)address - (uintptr_t)base < length;
}

static void append(blocks_t *blocks, rmh_block_t block)
{
    if (blocks->count == blocks->capacity) {
        blocks->capacity = 2 * blocks->capacity + 16;
        rmh_block_t *items = realloc(blocks->items, blocks->capacity * sizeof *items);
        require(items != NULL);
        blocks->items = items;
    }
    blocks->items[blocks->count++] = block;
}

rmh_status_t blocks_alloc(blocks_t *blocks, rmh_heap_t *heap, size_t size, size_t alignment,
                          unsigned flags)
{
    rmh_block_t block;
    rmh_status_t status = rmh_alloc_block(heap, size, alignment, flags, &block);
    if (status != RMH_OK) {
        return status;
    }
    const rmh_region_t *region = block.region;
    require(block.size >= size && block.size > 0);
    require((uintptr_t)block.address % (alignment > 64 ? alignment : 64) == 0);
    require(range_contains(region->base, region->length, block.address));
    require(range_contains(region->base, region->length, (char *)block.address + block.size - 1));
    append(blocks, block);
    return RMH_OK;
}

void blocks_add(blocks_t *blocks, rmh_heap_t *heap, size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        require(blocks_alloc(blocks, heap, size, 0, 0) == RMH_OK);
    }
}

rmh_status_t blocks_fill(blocks_t *blocks, rmh_heap_t *heap, size_t size)
{
    rmh_status_t status = RMH_OK;
    while (status == RMH_OK) {
        status = blocks_alloc(blocks, heap, size, 0, 0);
    }
    return status;
}

void blocks_free_at(blocks_t *blocks, rmh_heap_t *heap, size_t index)
{
    require(rmh_free(heap, blocks->items[index].address) == RMH_OK);
    blocks->items[index] = blocks->items[--blocks->count];
}

static void forget(blocks_t *blocks)
{
    free(blocks->items);
    *blocks = (blocks_t){0};
}

void blocks_free_all(blocks_t *blocks, rmh_heap_t *heap)
{
    for (size_t i = 0; i < blocks->count; i++) {
        require(rmh_free(heap, blocks->items[i].address) == RMH_OK);
    }
    forget(blocks);
}

void blocks_take(blocks_t *blocks, blocks_t *from)
{
    for (size_t i = 0; i < from->count; i++) {
        append(blocks, from->items[i]);
    }
    forget(from);
}

static int by_address(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const rmh_block_t *)left)->address;
    uintptr_t b = (uintptr_t)((const rmh_block_t *)right)->address;
    return (a > b) - (a < b);
}

bool blocks_sort_and_check_disjoint(blocks_t *blocks)
{
    if (blocks->count > 1) {
        qsort(blocks->items, blocks->count, sizeof *blocks->items, by_address);
    }
    for (size_t i = 1; i < blocks->count; i++) {
        const rmh_block_t *previous = &blocks->items[i - 1];
        if (range_contains(previous->address, previous->size, blocks->items[i].address)) {
            return false;
        }
    }
    return true;
}

size_t count_that_fit(rmh_heap_t *heap, size_t size)
{
    blocks_t blocks = {0};
    require(blocks_fill(&blocks, heap, size) == RMH_ERR_FULL);
    require(blocks_sort_and_check_disjoint(&blocks));
    size_t count = blocks.count;
    blocks_free_all(&blocks, heap);
    return count;
}
