/* Succeeds if the installed library hands out a registered block. */

#include <rmaheap.h>

#include <stdio.h>

int main(void)
{
    rmh_heap_t *heap = NULL;
    rmh_block_t block;
    if (rmh_heap_create(NULL, &heap) != RMH_OK ||
        rmh_alloc_block(heap, 100, 0, 0, &block) != RMH_OK ||
        rmh_free(heap, block.address) != RMH_OK || rmh_heap_destroy(heap, 0) != RMH_OK) {
        fprintf(stderr, "%s\n", rmh_last_error());
        return 1;
    }
    return 0;
}
