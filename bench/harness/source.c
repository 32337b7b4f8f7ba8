#include "source.h"
#include "fail.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

static source_settings_t chosen;
static rmh_provider_t provider;
static _Atomic size_t registered_bytes;
static _Atomic size_t peak_bytes;
static _Atomic uint64_t registrations;
static _Atomic uint64_t current_delay_us;

static bool claim(size_t length)
{
    size_t before = atomic_load(&registered_bytes);
    do {
        if (chosen.max_bytes != 0 && length > chosen.max_bytes - before) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&registered_bytes, &before, before + length));
    return true;
}

static bool map(void *address, size_t length, unsigned flags, rmh_region_t *region)
{
    ucp_context_h context = provider.context;
    ucp_mem_map_params_t request = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = address,
        .length = length,
        .flags = flags,
    };
    ucp_mem_h memh;
    if (ucp_mem_map(context, &request, &memh) != UCS_OK) {
        return false;
    }
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    void *rkey;
    if (ucp_mem_query(memh, &mapped) != UCS_OK ||
        ucp_rkey_pack(context, memh, &rkey, &region->rkey_length) != UCS_OK) {
        ucp_mem_unmap(context, memh);
        return false;
    }
    region->base = address != NULL ? address : mapped.address;
    region->length = length;
    region->memh = memh;
    region->rkey = rkey;
    return true;
}

/* The page after the region stays reserved, so that no other region adjoins it. */
static bool reserve(size_t length, rmh_region_t *region)
{
    void *base = mmap(NULL, length + provider.granularity, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    region->base = base;
    region->length = length;
    return base != MAP_FAILED;
}

/* The pages may be in use, so they keep their contents. */
static void fault_in(const rmh_region_t *region)
{
    size_t lead = (uintptr_t)region->base % provider.granularity;
    char *start = (char *)region->base - lead;
    size_t length = lead + region->length;
#ifdef MADV_POPULATE_WRITE
    if (madvise(start, length, MADV_POPULATE_WRITE) == 0) {
        return;
    }
#endif
    for (size_t at = 0; at < length; at += provider.granularity) {
        atomic_fetch_add((volatile atomic_char *)start + at, 0);
    }
}

static void stand_in_for_pinning(const rmh_region_t *region, bool allocated)
{
    if (chosen.prefault || (chosen.resident && allocated)) {
        fault_in(region);
    }
    uint64_t delay_us = atomic_load(&current_delay_us);
    if (delay_us != 0) {
        struct timespec delay = {.tv_sec = (time_t)(delay_us / 1000000),
                                 .tv_nsec = (long)(delay_us % 1000000 * 1000)};
        nanosleep(&delay, NULL);
    }
}

static void note_peak(void)
{
    size_t bytes = atomic_load(&registered_bytes);
    size_t peak = atomic_load(&peak_bytes);
    while (peak < bytes && !atomic_compare_exchange_weak(&peak_bytes, &peak, bytes)) {
    }
}

static rmh_status_t enter(void *address, size_t length, unsigned flags, size_t charge,
                          rmh_region_t *region)
{
    if (!claim(charge)) {
        return RMH_ERR_FULL;
    }
    if (chosen.unbacked ? !reserve(length, region) : !map(address, length, flags, region)) {
        atomic_fetch_sub(&registered_bytes, charge);
        return RMH_ERR_REGISTER;
    }
    stand_in_for_pinning(region, (flags & UCP_MEM_MAP_ALLOCATE) != 0);
    note_peak();
    atomic_fetch_add(&registrations, 1);
    return RMH_OK;
}

rmh_status_t source_register(void *address, size_t length, rmh_region_t *region)
{
    return enter(address, length, address == NULL ? UCP_MEM_MAP_ALLOCATE : 0, length, region);
}

rmh_status_t source_register_charging(void *address, size_t length, size_t charge,
                                      rmh_region_t *region)
{
    return enter(address, length, 0, charge, region);
}

/* UCX puts its memory in place of a part of the reservation, and the rest stays reserved. */
rmh_status_t source_acquire_aligned(size_t length, size_t alignment, rmh_region_t *region)
{
    rmh_region_t room;
    if (!reserve(length + alignment, &room)) {
        return RMH_ERR_REGISTER;
    }
    char *start = (char *)room.base + -(uintptr_t)room.base % alignment;
    rmh_status_t status =
        enter(start, length, UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED, length, region);
    if (status != RMH_OK) {
        munmap(room.base, room.length + provider.granularity);
    }
    return status;
}

static rmh_status_t acquire(void *context, size_t length, rmh_region_t *region)
{
    (void)context;
    return source_register(NULL, length, region);
}

void source_release_charged(const rmh_region_t *region, size_t charge)
{
    if (chosen.unbacked) {
        munmap(region->base, region->length + provider.granularity);
    } else {
        ucp_rkey_buffer_release((void *)region->rkey);
        ucp_mem_unmap(provider.context, region->memh);
    }
    atomic_fetch_sub(&registered_bytes, charge);
}

static void release(void *context, const rmh_region_t *region)
{
    (void)context;
    source_release_charged(region, region->length);
}

const rmh_provider_t *source_open(const source_settings_t *settings)
{
    if (settings->unbacked) {
        return source_adopt(NULL, settings);
    }
    ucp_params_t request = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = UCP_FEATURE_RMA,
        .mt_workers_shared = 1,
    };
    ucp_context_h context;
    ucs_status_t status = ucp_init(&request, NULL, &context);
    if (status != UCS_OK) {
        fail("cannot open a UCX context: %s", ucs_status_string(status));
    }
    return source_adopt(context, settings);
}

const rmh_provider_t *source_adopt(struct ucp_context *context, const source_settings_t *settings)
{
    chosen = *settings;
    source_set_delay_us(settings->delay_us);
    provider = (rmh_provider_t){
        .struct_size = sizeof provider,
        .context = context,
        .acquire = acquire,
        .release = release,
        .granularity = (size_t)sysconf(_SC_PAGESIZE),
    };
    return &provider;
}

void source_set_delay_us(uint64_t delay_us)
{
    atomic_store(&current_delay_us, delay_us);
}

size_t source_peak_bytes(void)
{
    return atomic_load(&peak_bytes);
}

size_t source_registered_bytes(void)
{
    return atomic_load(&registered_bytes);
}

uint64_t source_registrations(void)
{
    return atomic_load(&registrations);
}
