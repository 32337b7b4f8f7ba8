/*
 * The index: which blob each key names. Any thread may use it.
 *
 * It holds a reference to every blob's buffer. A blob that leaves is handed to the caller with
 * that reference, so no buffer is freed under one of the index's locks.
 */
#ifndef BLOB_INDEX_H
#define BLOB_INDEX_H

#include "common/protocol.h"
#include "server/buffers.h"

#include <pthread.h>

typedef struct blob {
    uint64_t key;
    uint64_t size;
    uint64_t tag;
    buffer_t *buffer; /* NULL for no blob */
    pthread_t creator;
} blob_t;

typedef struct index index_t;

/* An `ordered` index also knows which blobs were put or got least recently. */
index_t *index_create(buffers_t *buffers, bool ordered);

/* Frees every blob. No other call may overlap this one. */
void index_destroy(index_t *index);

/* Takes over the caller's reference, unless memory runs out. `*replaced` may be set to no blob. */
bool index_put(index_t *index, const blob_t *blob, blob_t *replaced);

bool index_has(index_t *index, uint64_t key);

/* Each gives the caller a reference, if it returns STATUS_OK. */
status_t index_get(index_t *index, uint64_t key, blob_t *blob);
status_t index_remove(index_t *index, uint64_t key, blob_t *blob);

/* For an ordered index. Each is false unless `key` still names the blob in `buffer`. */
bool index_lead(index_t *index, uint64_t key, const buffer_t *buffer, uint64_t *lead);
bool index_remove_if(index_t *index, uint64_t key, const buffer_t *buffer, blob_t *blob);

/* No blob if that index is empty. The caller gets no reference, so the blob may leave at once. */
blob_t index_oldest(index_t *index);

#endif
