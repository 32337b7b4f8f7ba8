/*
 * A blob: one buffer, and a count of who needs it.
 *
 * The index holds one reference and each lease holds one. Whichever thread drops the last
 * frees the buffer, so an overwrite or a delete never frees it under a reader.
 */
#ifndef BLOB_BLOB_H
#define BLOB_BLOB_H

#include "server/buffers.h"

#include <pthread.h>
#include <stdatomic.h>

/* Only `references` changes after creation. */
typedef struct blob {
    uint64_t key;
    uint64_t size;
    uint64_t tag;
    buffer_t buffer;
    buffers_t *source;
    pthread_t creator;
    atomic_uint references;
} blob_t;

/* With one reference, or NULL if there is no room. */
blob_t *blob_create(buffers_t *source, uint64_t key, uint64_t size, uint64_t tag, bool overwrite);

void blob_retain(blob_t *blob);

/* True if this freed a buffer that another thread had allocated. Accepts NULL. */
bool blob_release(blob_t *blob);

#endif
