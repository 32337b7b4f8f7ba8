#include "server/index.h"

#include "server/recency.h"

#include <search.h>
#include <stdlib.h>

enum {
    SHARD_BITS = 8,
    SHARDS = 1 << SHARD_BITS
};

typedef struct index_entry {
    blob_t blob;
    use_t use;
} entry_t;

typedef struct shard {
    pthread_mutex_t lock;
    void *tree; /* of entry_t, for tsearch */
} shard_t;

struct index {
    buffers_t *buffers;
    recency_t *recency; /* `order`, or NULL if the index is not ordered */
    recency_t order;
    shard_t shards[SHARDS];
};

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const entry_t *)left)->blob.key;
    uint64_t b = ((const entry_t *)right)->blob.key;
    return (a > b) - (a < b);
}

static shard_t *lock_shard(index_t *index, uint64_t key)
{
    shard_t *shard = &index->shards[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SHARD_BITS)];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

static entry_t *find(shard_t *shard, uint64_t key)
{
    void **node = tfind(&(entry_t){.blob.key = key}, &shard->tree, compare_keys);
    return node != NULL ? *node : NULL;
}

static blob_t take_out(index_t *index, shard_t *shard, entry_t *entry)
{
    blob_t blob = entry->blob;
    recency_forget(index->recency, &entry->use);
    tdelete(entry, &shard->tree, compare_keys);
    free(entry);
    return blob;
}

/* NULL if memory runs out. */
static entry_t *add_entry(shard_t *shard, uint64_t key)
{
    entry_t *entry = malloc(sizeof *entry);
    if (entry == NULL) {
        return NULL;
    }
    *entry = (entry_t){.blob.key = key, .use.key = key};
    if (tsearch(entry, &shard->tree, compare_keys) == NULL) {
        free(entry);
        return NULL;
    }
    return entry;
}

index_t *index_create(buffers_t *buffers, bool ordered)
{
    index_t *index = calloc(1, sizeof *index);
    if (index == NULL) {
        return NULL;
    }
    index->buffers = buffers;
    recency_open(&index->order);
    index->recency = ordered ? &index->order : NULL;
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
            entry_t *root = *(void **)shard->tree;
            buffers_free(index->buffers, take_out(index, shard, root).buffer);
        }
        pthread_mutex_destroy(&shard->lock);
    }
    recency_close(&index->order);
    free(index);
}

bool index_put(index_t *index, const blob_t *blob, blob_t *replaced)
{
    shard_t *shard = lock_shard(index, blob->key);
    entry_t *entry = find(shard, blob->key);
    if (entry == NULL) {
        entry = add_entry(shard, blob->key);
    }
    if (entry != NULL) {
        *replaced = entry->blob;
        entry->blob = *blob;
        recency_use(index->recency, &entry->use);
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
    entry_t *entry = find(shard, key);
    status_t status = STATUS_NOT_FOUND;
    if (entry != NULL) {
        /* Under the lock, the index's own reference cannot go. */
        status = buffers_retain(index->buffers, entry->blob.buffer) ? STATUS_OK : STATUS_FULL;
        *blob = entry->blob;
        recency_use(index->recency, &entry->use);
    }
    pthread_mutex_unlock(&shard->lock);
    return status;
}

status_t index_remove(index_t *index, uint64_t key, blob_t *blob)
{
    shard_t *shard = lock_shard(index, key);
    entry_t *entry = find(shard, key);
    status_t status = STATUS_NOT_FOUND;
    if (entry != NULL) {
        *blob = take_out(index, shard, entry);
        status = STATUS_OK;
    }
    pthread_mutex_unlock(&shard->lock);
    return status;
}

bool index_lead(index_t *index, uint64_t key, const buffer_t *buffer, uint64_t *lead)
{
    shard_t *shard = lock_shard(index, key);
    const entry_t *entry = find(shard, key);
    bool named = entry != NULL && entry->blob.buffer == buffer;
    if (named) {
        *lead = recency_lead(index->recency, &entry->use);
    }
    pthread_mutex_unlock(&shard->lock);
    return named;
}

bool index_remove_if(index_t *index, uint64_t key, const buffer_t *buffer, blob_t *blob)
{
    shard_t *shard = lock_shard(index, key);
    entry_t *entry = find(shard, key);
    bool named = entry != NULL && entry->blob.buffer == buffer;
    if (named) {
        *blob = take_out(index, shard, entry);
    }
    pthread_mutex_unlock(&shard->lock);
    return named;
}

blob_t index_oldest(index_t *index)
{
    blob_t blob = {0};
    uint64_t key;
    while (blob.buffer == NULL && recency_oldest(index->recency, &key)) {
        shard_t *shard = lock_shard(index, key);
        const entry_t *entry = find(shard, key);
        if (entry != NULL) {
            blob = entry->blob;
        }
        pthread_mutex_unlock(&shard->lock);
    }
    return blob;
}
