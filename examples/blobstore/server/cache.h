/*
 * Cache mode: evicts blobs for a write that finds the heap full, and for a lower cap.
 *
 * To evict a blob is to take it out of the index and drop the index's reference. A reader has its
 * own, so what it holds stays intact. Any thread may make any call.
 */
#ifndef BLOB_CACHE_H
#define BLOB_CACHE_H

#include "server/index.h"

typedef struct cache cache_t;

/* `index` must be ordered. NULL on failure, with the cause on stderr. */
cache_t *cache_create(buffers_t *buffers, index_t *index, uint64_t wait_ms);
void cache_destroy(cache_t *cache);

/* A buffer with one reference, for a blob of `key`; or NULL. May wait for readers and writers. */
buffer_t *cache_alloc(cache_t *cache, uint64_t key, size_t size);

/* Returns NULL, or why the cap is unchanged. The text is good until this thread's next call. */
const char *cache_set_cap(cache_t *cache, size_t max_bytes);

/* Evicts the blobs of draining pools. buffers_maintain releases those pools once they are empty. */
void cache_maintain(cache_t *cache);

/* One line on evictions, and one on waits. */
void cache_report(cache_t *cache, FILE *out);

#endif
