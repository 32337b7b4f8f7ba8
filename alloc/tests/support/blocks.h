/*
 * A list of live blocks. Each has been checked against its request and its region.
 *
 * A zeroed list is empty. One thread uses a list at a time, and it may be any thread.
 */
#ifndef RMH_TEST_BLOCKS_H
#define RMH_TEST_BLOCKS_H

#include <stdbool.h>

#include <rmaheap.h>

typedef struct blocks {
    rmh_block_t *items;
    size_t count;
    size_t capacity;
} blocks_t;

/* rmh_alloc_block; on success the block joins the end of the list. */
rmh_status_t blocks_alloc(blocks_t *blocks, rmh_heap_t *heap, size_t size, size_t alignment,
                          unsigned flags);

/* Adds `count` blocks, all of which must be granted. */
void blocks_add(blocks_t *blocks, rmh_heap_t *heap, size_t size, size_t count);

/* Allocates until the heap refuses, and returns the refusal. */
rmh_status_t blocks_fill(blocks_t *blocks, rmh_heap_t *heap, size_t size);

/* Frees one block; the last takes its place. */
void blocks_free_at(blocks_t *blocks, rmh_heap_t *heap, size_t index);

/* Frees every block and the list's own memory. */
void blocks_free_all(blocks_t *blocks, rmh_heap_t *heap);

/* Moves every block of `from` to the end of `blocks`. */
void blocks_take(blocks_t *blocks, blocks_t *from);

/* Sorts by address, and says whether no two blocks share a byte. */
bool blocks_sort_and_check_disjoint(blocks_t *blocks);

/* How many blocks of `size` a capped heap grants before RMH_ERR_FULL. Frees them again. */
size_t count_that_fit(rmh_heap_t *heap, size_t size);

/* Whether `address` is among the `length` bytes at `base`. */
bool range_contains(const void *base, size_t length, const void *address);

#endif
