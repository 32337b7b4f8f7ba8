#include "alloc/tools/ucx.h"

const char *ucx_version(void)
{
    return NULL;
}

void ucx_print_transports(const rmh_heap_t *heap, struct needs *needs)
{
    (void)heap;
    (void)needs;
}
