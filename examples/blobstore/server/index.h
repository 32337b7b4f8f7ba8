/*
 * The index: which blob each key names. Any thread may use it.
 *
 * It holds a reference to every blob in it. A blob that leaves is handed to the caller with
 * that reference, so no buffer is freed under one of the index's locks.
 */
#ifndef BLOB_INDEX_H
#define BLOB_INDEX_H

#include "server/blob.h"

typedef struct index index_t;

index_t *index_create(void);

/* Releases every blob. No other call may overlap this one. */
void index_destroy(index_t *index);

/* Takes over the caller's reference, unless memory runs out. `*replaced` may be set to NULL. */
bool index_put(index_t *index, blob_t *blob, blob_t **replaced);

/* Each gives the caller a reference, or NULL. */
blob_t *index_get(index_t *index, uint64_t key);
blob_t *index_remove(index_t *index, uint64_t key);

#endif
