/*
 * No allocator of registered memory: malloc, ucp_mem_map and a packed key for every buffer.
 *
 * Buffers share pages, so a balanced tree finds the key of an address. A fixed heap is a cap.
 */
#include "contender.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* The buffer follows. */
typedef struct header {
    _Alignas(16) rmh_region_t region;
} header_t;

static const rmh_provider_t *source;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static size_t buffers;

/* Regions that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const rmh_region_t *a = left;
    const rmh_region_t *b = right;
    if ((uintptr_t)a->base + a->length <= (uintptr_t)b->base) {
        return -1;
    }
    return (uintptr_t)b->base + b->length <= (uintptr_t)a->base;
}

static void open_source(const source_settings_t *memory)
{
    source = source_open(memory);
}

static void *alloc_block(void *local, size_t size)
{
    (void)local;
    size_t length = size != 0 ? size : 1;
    header_t *header = malloc(sizeof *header + length);
    if (header == NULL || source_register(header + 1, length, &header->region) != RMH_OK) {
        free(header);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    bool listed = tsearch(header, &tree, compare) != NULL;
    buffers += listed;
    pthread_mutex_unlock(&lock);
    if (!listed) {
        source->release(source->context, &header->region);
        free(header);
        return NULL;
    }
    return header + 1;
}

static void free_block(void *local, void *block, size_t size)
{
    (void)local, (void)size;
    header_t *header = (header_t *)block - 1;
    pthread_mutex_lock(&lock);
    tdelete(header, &tree, compare);
    buffers--;
    pthread_mutex_unlock(&lock);
    source->release(source->context, &header->region);
    free(header);
}

static const rmh_region_t *region_of(void *local, const void *address)
{
    (void)local;
    const rmh_region_t byte = {.base = (void *)address, .length = 1};
    pthread_mutex_lock(&lock);
    const rmh_region_t **node = tfind(&byte, &tree, compare);
    const rmh_region_t *region = node != NULL ? *node : NULL;
    pthread_mutex_unlock(&lock);
    return region;
}

static contender_usage_t usage(void)
{
    pthread_mutex_lock(&lock);
    size_t metadata_bytes = buffers * sizeof(header_t);
    pthread_mutex_unlock(&lock);
    return (contender_usage_t){
        .registered_bytes = source_registered_bytes(),
        .metadata_bytes = metadata_bytes,
        .registrations = source_registrations(),
    };
}

static const contender_t register_each = {
    .name = "register-each",
    .summary = "malloc, ucp_mem_map and a packed key for every buffer",
    .kind = CONTENDER_REGISTERED,
    .open = open_source,
    .alloc = alloc_block,
    .free = free_block,
    .region_of = region_of,
    .usage = usage,
};
CONTENDER(register_each)
