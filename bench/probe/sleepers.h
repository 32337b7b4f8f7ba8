/* Sleepers: threads that have used a stock's heap, and then wait without ending. */
#ifndef BENCH_PROBE_SLEEPERS_H
#define BENCH_PROBE_SLEEPERS_H

#include "stock.h"

typedef struct sleepers sleepers_t;

/* Each replaces a few of the stock's blocks. They go in turn, so every run leaves the same heap. */
sleepers_t *sleepers_start(stock_t *stock, unsigned count);

void sleepers_stop(sleepers_t *sleepers);

#endif
