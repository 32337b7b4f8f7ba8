/* The calls that ask about room, make it or give it back. */
#include "alloc/base/error.h"
#include "alloc/base/vm.h"
#include "alloc/blocks/block.h"
#include "alloc/core/miss.h"
#include "alloc/core/notice.h"
#include "alloc/memory/crew.h"
#include "alloc/memory/host.h"
#include "alloc/memory/pages.h"
#include "alloc/memory/provider.h"
#include "alloc/pools/growth.h"
#include "alloc/pools/trim.h"

rmh_status_t rmh_fits(rmh_heap_t *heap, size_t size, size_t alignment)
{
    rmh_status_t status =
        heap ? block_check_size(heap, size, alignment) : fail_null("rmh_fits", "heap");
    if (status != RMH_OK) {
        return status;
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    /* It only asks. MAY_GROW keeps it from counting last resorts that an allocation would not use.
     */
    struct terms terms = {MAY_FLUSH | (terms_for(heap, 0).may & MAY_GROW), NO_WAITING};
    const struct need need = need_for(heap, size, alignment, 1, terms);
    enum verdict verdict = miss_ask(&slow, &need, false, NULL).verdict;
    if (verdict != VERDICT_FITS && verdict != VERDICT_NEVER) {
        notice_note_refusal(heap, verdict_is_growth(verdict));
    }
    return slow_end(&slow, verdict == VERDICT_FITS ? RMH_OK : refuse(heap, "fit", &need, verdict));
}

rmh_status_t rmh_reserve(rmh_heap_t *heap, size_t size, size_t count)
{
    rmh_status_t status = heap ? block_check_size(heap, size, 0) : fail_null("rmh_reserve", "heap");
    if (status != RMH_OK || count == 0) {
        return status;
    }
    struct need need = need_for(heap, size, 0, count,
                                (struct terms){MAY_DRAIN | MAY_GROW | MAY_RECYCLE, NO_DEADLINE});
    if (request_block_bytes(&need.request) > settings_max_pool_bytes(&heap->settings)) {
        need.request.size_class = CLASS_NONE;
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    struct crew crew;
    crew_begin(&crew, &heap->settings);
    status = miss_serve(&slow, "reserve", &need, NULL).status;
    crew_end(&crew);
    return slow_end(&slow, status);
}

rmh_status_t rmh_notify_room(rmh_heap_t *heap, size_t size)
{
    if (!heap) {
        return fail_null("rmh_notify_room", "heap");
    }
    if (!heap->settings.on_event) {
        return fail(RMH_ERR_INVALID, "cannot give notice of room: set on_event in rmh_config_t");
    }
    if (size > settings_max_pool_bytes(&heap->settings)) {
        return refuse_size(heap, size, 0);
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    notice_request(heap, slow.cache, max_size(size, 1));
    return slow_end(&slow, RMH_OK);
}

size_t rmh_trim(rmh_heap_t *heap, size_t keep_bytes)
{
    if (!heap) {
        (void)fail_null("rmh_trim", "heap");
        return 0;
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    cache_set_drain(&heap->caches, slow.cache, DRAIN_TIMEOUT, &slow.op);
    struct trimmed trimmed = trim_pools(&heap->pools, keep_bytes, &slow.op);
    if (trimmed.made_room) {
        notice_count_growth(heap);
    }
    slow_end(&slow, RMH_OK);
    return trimmed.bytes;
}

static rmh_status_t check_range(const rmh_heap_t *heap, uintptr_t base, size_t length)
{
    size_t page = vm_page_size();
    if (base == 0 || length == 0 || base % page != 0 || length % page != 0) {
        return fail(RMH_ERR_INVALID,
                    "cannot adopt {count} bytes at {hex}: both must be multiples of the {size} "
                    "page, and neither 0",
                    length, base, page);
    }
    if (length > settings_max_pool_bytes(&heap->settings)) {
        return fail(RMH_ERR_TOO_BIG,
                    "cannot adopt {size}: no pool may exceed {size}; adopt less, or raise "
                    "max_pool_bytes and max_bytes",
                    length, settings_max_pool_bytes(&heap->settings));
    }
    if (base > ADDRESS_LIMIT - length) {
        return fail(RMH_ERR_UNSUPPORTED, "cannot adopt memory at {hex}: pools must lie below {hex}",
                    base, ADDRESS_LIMIT);
    }
    return RMH_OK;
}

static rmh_status_t check_means(const rmh_heap_t *heap, unsigned flags)
{
    if (flags & ~(unsigned)RMH_REGISTERED) {
        return fail(RMH_ERR_INVALID, "cannot adopt with unknown flags {hex}: clear them",
                    flags & ~(unsigned)RMH_REGISTERED);
    }
    if (heap->settings.flags & RMH_FIXED) {
        return fail(RMH_ERR_UNSUPPORTED, "cannot adopt a range: an RMH_FIXED heap takes no more "
                                         "pools; create the heap without that flag");
    }
    if (!(flags & RMH_REGISTERED) && !heap->settings.provider.adopt) {
        return fail(RMH_ERR_UNSUPPORTED, "cannot adopt a range: the provider has no adopt "
                                         "function; register it yourself and pass RMH_REGISTERED");
    }
    return RMH_OK;
}

/* Of the heap's placement flags, only RMH_PLACE_NO_DUMP is applied to an adopted range. */
static rmh_status_t check_memory(const rmh_heap_t *heap, unsigned flags, rmh_region_t *region)
{
    if (region->memory_type >= MEMORY_TYPES_MAX) {
        return fail(RMH_ERR_INVALID,
                    "cannot adopt a range with a memory_type of {count}: no UCX has a type above "
                    "{count}; zero the fields that you do not set",
                    region->memory_type, MEMORY_TYPES_MAX - 1);
    }
    struct placement asked = {.flags = heap->settings.placement & RMH_PLACE_NO_DUMP};
    /* A provider that registers the range may yet find its type out, and is checked afterwards. */
    rmh_status_t status = flags & RMH_REGISTERED ? provider_check_type(region) : RMH_OK;
    if (status == RMH_OK && asked.flags && region->memory_type == 0 && cpu_can_read(region->base)) {
        host_finish(&asked, region);
    }
    return status == RMH_OK ? placement_enforce(&asked, region) : status;
}

rmh_status_t rmh_adopt(rmh_heap_t *heap, const rmh_region_t *region, unsigned flags)
{
    if (!heap || !region) {
        return fail_null("rmh_adopt", heap ? "region" : "heap");
    }
    rmh_status_t status = check_means(heap, flags);
    if (status == RMH_OK) {
        status = check_range(heap, (uintptr_t)region->base, region->length);
    }
    rmh_region_t ours = {
        .base = region->base, .length = region->length, .memory_type = region->memory_type};
    if (status == RMH_OK) {
        status = check_memory(heap, flags, &ours);
    }
    if (status != RMH_OK) {
        return status;
    }
    if (flags & RMH_REGISTERED) {
        ours.memh = region->memh;
        ours.rkey = region->rkey;
        ours.rkey_length = region->rkey_length;
        ours.cookie = region->cookie;
    }
    enum pool_kind kind = flags & RMH_REGISTERED ? POOL_ADOPTED_AS_IS : POOL_ADOPTED;
    struct slow slow;
    slow_begin_long(&slow, heap);
    return slow_end(&slow, growth_adopt(&heap->pools, &ours, kind, &slow.op));
}
