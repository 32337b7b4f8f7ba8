/* A second process, which reads a block of this one's with ucp_get_nbx. */
#ifndef RMH_TEST_READER_H
#define RMH_TEST_READER_H

#include <rmaheap.h>
#include <stdbool.h>

/* Runs this program again with READER_ARGUMENT. Returns whether it found only `byte`. */
bool reader_finds(rmh_heap_t *heap, const rmh_block_t *block, int byte);

#define READER_ARGUMENT "--reader"
int reader_main(void);

#endif
