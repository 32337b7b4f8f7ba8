/*
 * Store buffers, as on x86: a thread's atomic stores reach the others in order, but may do so after
 * its later loads. NO_THREAD has no buffer, and works on memory itself.
 */
#ifndef SCHED_STORE_BUFFER_H
#define SCHED_STORE_BUFFER_H

#include <stddef.h>
#include <stdint.h>

uint64_t store_buffer_load(int thread, const void *object, size_t size);
void store_buffer_store(int thread, void *object, size_t size, uint64_t value);

size_t store_buffer_length(int thread);

/* Writes all but the latest `hold` stores to memory. */
void store_buffer_flush(int thread, size_t hold);
void store_buffer_flush_all(void);

#endif
