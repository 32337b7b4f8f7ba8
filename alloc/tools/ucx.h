/* All that rmh-info asks of UCX. A build has either ucx.c or without_ucx.c. */
#ifndef TOOLS_UCX_H
#define TOOLS_UCX_H

#include "alloc/tools/needs.h"

#include <rmaheap.h>

/* NULL in a build without UCX. */
const char *ucx_version(void);

/* Prints the heap's transports, and records in `needs` the NICs and shared memory that they use. */
void ucx_print_transports(const rmh_heap_t *heap, struct needs *needs);

#endif
