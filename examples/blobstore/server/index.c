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
    shard_t shards[SHARDS];
};

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const blob_t *)left)->key;
    uint64_t b = ((const blob_t *)right)->key;
    return (a > b) - (a < b);
}

static void release(void *blob)
{
    blob_release(blob);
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

index_t *index_create(void)
{
    index_t *index = calloc(1, sizeof *index);
    for (int i = 0; index != NULL && i < SHARDS; i++) {
        pthread_mutex_init(&index->shards[i].lock, NULL);
    }
    return index;
}

void index_destroy(index_t *index)
{
    for (int i = 0; i < SHARDS; i++) {
        tdestroy(index->shards[i].tree, release);
        pthread_mutex_destroy(&index->shards[i].lock);
    }
    free(index);
}

bool index_put(index_t *index, blob_t *blob, blob_t **replaced)
{
    shard_t *shard = lock_shard(index, blob->key);
    void **node = tsearch(blob, &shard->tree, compare_keys);
    *replaced = NULL;
    if (node != NULL && *node != blob) {
        *replaced = *node;
        *node = blob;
    }
    pthread_mutex_unlock(&shard->lock);
    return node != NULL;
}

blob_t *index_get(index_t *index, uint64_t key)
{
    shard_t *shard = lock_shard(index, key);
    blob_t *blob = find(shard, key);
    if (blob != NULL) {
        blob_retain(blob);
    }
    pthread_mutex_unlock(&shard->lock);
    return blob;
}

blob_t *index_remove(index_t *index, uint64_t key)
{
    shard_t *shard = lock_shard(index, key);
    blob_t *blob = find(shard, key);
    if (blob != NULL) {
        tdelete(blob, &shard->tree, compare_keys);
    }
    pthread_mutex_unlock(&shard->lock);
    return blob;
}
