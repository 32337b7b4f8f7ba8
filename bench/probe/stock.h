/*
 * A stock: a heap, and live blocks that are replaced at random.
 *
 * Pools lie at addresses where nothing is mapped. So they cost no memory, every run sees the same
 * ones, and a library that touched a block would crash.
 */
#ifndef BENCH_PROBE_STOCK_H
#define BENCH_PROBE_STOCK_H

#include "harness/script.h"

#include <rmaheap.h>

typedef struct stock {
    rmh_heap_t *heap;
    shape_t shape;
    uint64_t random;
    void **blocks;
    uint32_t *sizes;
} stock_t;

/* Has no heap yet. Its own arrays are resident from here on. */
stock_t stock_create(shape_t shape);

/* Takes the sizes and flags from `config`, and defaults for the rest. */
void stock_open(stock_t *stock, rmh_config_t config);

void stock_fill_slot(stock_t *stock, uint32_t slot);
void stock_free_slot(stock_t *stock, uint32_t slot);
void stock_fill(stock_t *stock);
void stock_churn(stock_t *stock, uint64_t operations);
rmh_stats_t stock_stats(const stock_t *stock);
void stock_destroy(stock_t *stock);

/* Ends the program if the library refuses. */
void *must_alloc(rmh_heap_t *heap, size_t size);

#endif
