/*
 * Usage: replay-workload COUNT SIZE ALIGNMENT destroy|exit|kill
 * Holds COUNT blocks, frees a small one after each, and then ends in the given way.
 */
#include <rmaheap.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    rmh_heap_t *heap;
    if (argc != 5 || rmh_heap_create(NULL, &heap) != RMH_OK) {
        return 2;
    }
    size_t count = strtoul(argv[1], NULL, 10);
    size_t size = strtoul(argv[2], NULL, 10);
    size_t alignment = strtoul(argv[3], NULL, 10);
    for (size_t held = 0; held < count; held++) {
        rmh_block_t block;
        void *small = NULL;
        if (rmh_alloc_block(heap, size, alignment, 0, &block) != RMH_OK ||
            (small = rmh_alloc(heap, 100)) == NULL) {
            fprintf(stderr, "after %zu blocks: %s\n", held, rmh_last_error());
            _Exit(1);
        }
        rmh_free(heap, small);
    }
    if (strcmp(argv[4], "kill") == 0) {
        raise(SIGKILL);
    }
    if (strcmp(argv[4], "exit") == 0) {
        _Exit(0); /* A leak checker would complain of the heap at exit(). */
    }
    return rmh_heap_destroy(heap, RMH_FORCE) != RMH_OK;
}
