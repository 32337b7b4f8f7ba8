#include "server/blob.h"

#include <stdlib.h>

blob_t *blob_create(buffers_t *source, uint64_t key, uint64_t size, uint64_t tag, bool overwrite)
{
    blob_t *blob = malloc(sizeof *blob);
    if (blob == NULL) {
        return NULL;
    }
    *blob = (blob_t){.key = key,
                     .size = size,
                     .tag = tag,
                     .source = source,
                     .creator = pthread_self(),
                     .references = 1};
    if (!buffers_alloc(source, size, overwrite, &blob->buffer)) {
        free(blob);
        return NULL;
    }
    return blob;
}

void blob_retain(blob_t *blob)
{
    atomic_fetch_add(&blob->references, 1);
}

bool blob_release(blob_t *blob)
{
    if (blob == NULL || atomic_fetch_sub(&blob->references, 1) != 1) {
        return false;
    }
    bool foreign = !pthread_equal(blob->creator, pthread_self());
    buffers_free(blob->source, &blob->buffer);
    free(blob);
    return foreign;
}
