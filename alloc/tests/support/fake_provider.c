#include "fake_provider.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static fake_mapping_t *map(const fake_provider_t *fake, size_t length)
{
    size_t boundary = fake->boundary != 0 ? fake->boundary : 2 * page_size();
    size_t skew = fake->boundary != 0 ? fake->skew : page_size();
    size_t reserved_length = length + boundary;
    char *reservation =
        mmap(NULL, reserved_length, fake->writable ? PROT_READ | PROT_WRITE : PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reservation == MAP_FAILED) {
        return NULL;
    }
    fake_mapping_t *mapping = malloc(sizeof *mapping);
    require(mapping != NULL);
    *mapping = (fake_mapping_t){
        .reservation = reservation,
        .reserved_length = reserved_length,
        .base = reservation + (skew - (uintptr_t)reservation) % boundary,
        .length = length,
    };
    return mapping;
}

static rmh_status_t acquire_locked(fake_provider_t *fake, size_t length, rmh_region_t *region)
{
    fake->attempts++;
    fake->largest_request = larger(fake->largest_request, length);
    if (length > fake->call_limit_bytes || length > fake->limit_bytes ||
        fake->bytes > fake->limit_bytes - length) {
        return fake->refusal;
    }
    fake_mapping_t *mapping = map(fake, length);
    if (mapping == NULL) {
        return RMH_ERR_NO_MEMORY;
    }
    mapping->next = fake->mappings;
    fake->mappings = mapping;
    fake->acquired++;
    fake->bytes += length;
    fake->peak_bytes = larger(fake->peak_bytes, fake->bytes);

    region->base = mapping->base;
    region->length = length;
    region->memh = mapping;
    region->rkey = mapping;
    region->rkey_length = sizeof *mapping;
    region->cookie = mapping;
    if (fake->spoil != NULL) {
        fake->spoil(region);
    }
    return RMH_OK;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    fake_provider_t *fake = context;
    size_t granularity = fake->provider.granularity != 0 ? fake->provider.granularity : page_size();
    require(length > 0 && length % granularity == 0);
    require(region->base == NULL && region->length == 0 && region->memh == NULL &&
            region->rkey == NULL && region->rkey_length == 0 && region->cookie == NULL &&
            region->id == 0);

    if (atomic_exchange(&fake->stall_next, false)) {
        event_post(&fake->stalled);
        event_wait(&fake->resume);
    }
    pthread_mutex_lock(&fake->lock);
    rmh_status_t status = acquire_locked(fake, length, region);
    pthread_mutex_unlock(&fake->lock);
    return status;
}

static void release(void *context, const rmh_region_t *region)
{
    fake_provider_t *fake = context;
    pthread_mutex_lock(&fake->lock);
    fake_mapping_t **link = &fake->mappings;
    while (*link != NULL && *link != region->cookie) {
        link = &(*link)->next;
    }
    fake_mapping_t *mapping = *link;
    require(mapping != NULL);
    require(fake->spoil != NULL ||
            (region->base == mapping->base && region->length == mapping->length));
    *link = mapping->next;
    fake->released++;
    fake->released_ring_bytes += region->is_ring ? mapping->length : 0;
    fake->bytes -= mapping->length;
    pthread_mutex_unlock(&fake->lock);

    require(munmap(mapping->reservation, mapping->reserved_length) == 0);
    free(mapping);
}

void fake_provider_init(fake_provider_t *fake)
{
    *fake = (fake_provider_t){
        .provider = {.struct_size = sizeof(rmh_provider_t),
                     .context = fake,
                     .acquire = acquire,
                     .release = release},
        .limit_bytes = SIZE_MAX,
        .call_limit_bytes = SIZE_MAX,
        .refusal = RMH_ERR_REGISTER,
    };
    event_init(&fake->stalled);
    event_init(&fake->resume);
    require(pthread_mutex_init(&fake->lock, NULL) == 0);
}
