#include "server/index.h"

#include <search.h>
#include <stdlib.h>

enum {
    SHARD_BITS = 8,
    SHARDS = 1 << SHARD_BITS
};

typedef struct shard {
    pthread_mutex_t lock;
    void *tree; /* of blob_t, for tsearch */
} shard_t;

struct index {
    buffers_t *buffers;
    shard_t shards[SHARDS];
};

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const blob_t *)left)->key;
    uint64_t b = ((const blob_t *)right)->key;
    return (a > b) - (a < b);
}

static shard_t *lock_shard(index_t *index, uint64_t key)
{
    shard_t *shard = &index->shards[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SHARD_BITS)];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static blob_t *find(shard_t *shard, uint64_t key)
{
    void **node = tfind(&(blob_t){.key = key}, &shard->tree, compare_keys);
    return node != NULL ? *node : NULL;
}

static blob_t take_out(shard_t *shard, blob_t *entry)
{
    blob_t blob = *entry;
    tdelete(entry, &shard->tree, compare_keys);
    free(entry);
    return blob;
}

/* NULL if memory runs out. */
static blob_t *add_entry(shard_t *shard, uint64_t key)
{
    blob_t *entry = malloc(sizeof *entry);
    if (entry == NULL) {
        return NULL;
    }
    *entry = (blob_t){.key = key};
    if (tsearch(entry, &shard->tree, compare_keys) == NULL) {
        free(entry);
        return NULL;
    }
    return entry;
}

index_t *index_create(buffers_t *buffers)
{
    index_t *index = calloc(1, sizeof *index);
    if (index == NULL) {
        return NULL;
    }
    index->buffers = buffers;
    for (int i = 0; i < SHARDS; i++) {
        pthread_mutex_init(&index->shards[i].lock, NULL);
    }
    return index;
}

void index_destroy(index_t *index)
{
    for (int i = 0; i < SHARDS; i++) {
        shard_t *shard = &index->shards[i];
        while (shard->tree != NULL) {
            blob_t *root = *(void **)shard->tree;
            buffers_free(index->buffers, take_out(shard, root).buffer);
        }
        pthread_mutex_destroy(&shard->lock);
    }
    free(index);
}

bool index_put(index_t *index, const blob_t *blob, blob_t *replaced)
{
    shard_t *shard = lock_shard(index, blob->key);
    blob_t *entry = find(shard, blob->key);
    if (entry == NULL) {
        entry = add_entry(shard, blob->key);
    }
    if (entry != NULL) {
        *replaced = *entry;
        *entry = *blob;
    }
    pthread_mutex_unlock(&shard->lock);
    return entry != NULL;
}

bool index_has(index_t *index, uint64_t key)
{
    shard_t *shard = lock_shard(index, key);
    bool found = find(shard, key) != NULL;
    pthread_mutex_unlock(&shard->lock);
    return found;
}

status_t index_get(index_t *index, uint64_t key, blob_t *blob)
{
    shard_t *shard = lock_shard(index, key);
    const blob_t *entry = find(shard, key);
    status_t status = STATUS_NOT_FOUND;
    if (entry != NULL) {
        /* Under the lock, the index's own reference cannot go. */
        status = buffers_retain(index->buffers, entry->buffer) ? STATUS_OK : STATUS_FULL;
        *blob = *entry;
    }
    pthread_mutex_unlock(&shard->lock);
    return status;
}

status_t index_remove(index_t *index, uint64_t key, blob_t *blob)
{
    shard_t *shard = lock_shard(index, key);
    blob_t *entry = find(shard, key);
    status_t status = STATUS_NOT_FOUND;
    if (entry != NULL) {
        *blob = take_out(shard, entry);
        status = STATUS_OK;
    }
    pthread_mutex_unlock(&shard->lock);
    return status;
}
