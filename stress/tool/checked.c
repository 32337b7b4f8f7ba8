/* Alloc and free, with checks that do not rely on the allocator's books. */
#include "overlap.h"
#include "subject.h"

#include <string.h>
#include <ucp/api/ucp.h>

enum {
    SLOW_CHECK_PERIOD = 16
};

static bool contains(const void *base, size_t length, const rmh_block_t *block)
{
    uintptr_t offset = (uintptr_t)block->address - (uintptr_t)base;
    return offset < length && block->size <= length - offset;
}

static bool may_refuse(const subject_t *subject, rmh_status_t status, size_t span, unsigned flags)
{
    const rmh_config_t *limits = &subject->config;
    bool capped = limits->max_bytes || limits->max_pools || limits->flags & RMH_ADOPTED_ONLY;
    if (registrars_refused(&subject->registrars, status)) {
        return true;
    }
    switch (status) {
    case RMH_ERR_FULL:
        return capped;
    case RMH_ERR_AGAIN:
        return capped || subject->watcher.flaky || limits->registration_count ||
               (flags & RMH_NO_WAIT) || (limits->flags & RMH_MAINTAINED);
    case RMH_ERR_TOO_BIG:
        return (limits->flags & RMH_ADOPTED_ONLY && span > 32 * KIB) ||
               (limits->max_bytes && span > (limits->max_bytes - limits->headroom_bytes) / 2) ||
               (limits->max_pool_bytes && span > limits->max_pool_bytes / 2);
    case RMH_ERR_REGISTER:
    case RMH_ERR_NO_MEMORY:
        return subject->watcher.flaky;
    default:
        return false;
    }
}

static bool is_right_region(const subject_t *subject, const rmh_block_t *block)
{
    const rmh_region_t *region = block->region;
    if (!region || !contains(region->base, region->length, block)) {
        return false;
    }
    if (subject->watched) {
        return watcher_gave(&subject->watcher, region);
    }
    if (subject->config.flags & RMH_NO_UCX) {
        return true;
    }
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
    return region->memh && ucp_mem_query(region->memh, &mapped) == UCS_OK &&
           contains(mapped.address, mapped.length, block);
}

static void check_lookups(worker_t *worker, const rmh_block_t *block)
{
    const rmh_heap_t *heap = worker->subject->heap;
    char *inside = (char *)block->address + random_below(&worker->random, block->size);
    rmh_block_t found;
    if (rmh_region_of(heap, inside) != block->region ||
        rmh_block_of(heap, inside, &found) != RMH_OK || found.address != block->address ||
        found.size != block->size || found.region != block->region) {
        fault("a lookup of %p does not find the live block at %p", (void *)inside, block->address);
    }
    registrars_check_keys(&worker->subject->registrars, heap, block);
}

static char *last_word(const held_t *held)
{
    return (char *)held->block.address + held->block.size - sizeof held->stamp;
}

void restamp(const held_t *held)
{
    memcpy(held->block.address, &held->stamp, sizeof held->stamp);
    memcpy(last_word(held), &held->stamp, sizeof held->stamp);
}

void check_stamps(const held_t *held)
{
    if (memcmp(held->block.address, &held->stamp, sizeof held->stamp) != 0 ||
        memcmp(last_word(held), &held->stamp, sizeof held->stamp) != 0) {
        fault("the stamp of the live block at %p was overwritten", held->block.address);
    }
}

void expect_status(const char *call, rmh_status_t status, rmh_status_t wanted)
{
    if (status != wanted) {
        fault("%s gave \"%s\" instead of \"%s\": %s", call, rmh_status_string(status),
              rmh_status_string(wanted), status == RMH_OK ? "no error" : rmh_last_error());
    }
}

void book_refusal(worker_t *worker, rmh_status_t status, size_t span, unsigned flags)
{
    if (!may_refuse(worker->subject, status, span, flags)) {
        fault("an alloc of %zu bytes was refused (%s): %s", span, rmh_status_string(status),
              rmh_last_error());
    }
    worker->refusals++;
}

rmh_status_t book_in(worker_t *worker, rmh_status_t status, size_t size, size_t alignment,
                     unsigned flags, held_t *held)
{
    const subject_t *subject = worker->subject;
    rmh_block_t *block = &held->block;
    if (status != RMH_OK) {
        book_refusal(worker, status, size + alignment, flags);
        block->address = NULL;
        return status;
    }
    if (!block->address || block->size < size ||
        (uintptr_t)block->address & ((alignment > GRAIN ? alignment : GRAIN) - 1)) {
        fault("asked for %zu bytes with alignment %zu, got %zu at %p", size, alignment, block->size,
              block->address);
    }
    if (!is_right_region(subject, block)) {
        fault("the block at %p came with the wrong region", block->address);
    }
    registrars_check_keys(&subject->registrars, subject->heap, block);
    if (overlap_mark(block->address, block->size)) {
        fault("the block of %zu bytes at %p overlaps a live one", block->size, block->address);
    }
    held->stamp = random_next(&worker->random);
    restamp(held);
    worker->operations++;
    worker->live_blocks++;
    worker->live_bytes += block->size;
    return RMH_OK;
}

void book_out(worker_t *worker, const held_t *held)
{
    const rmh_block_t *block = &held->block;
    check_stamps(held);
    if (held->stamp % SLOW_CHECK_PERIOD == 0) {
        check_lookups(worker, block);
    }
    overlap_clear(block->address, block->size);
    worker->operations++;
    worker->live_blocks--;
    worker->live_bytes -= block->size;
}

rmh_status_t checked_alloc(worker_t *worker, size_t size, size_t alignment, unsigned flags,
                           held_t *held)
{
    rmh_heap_t *heap = worker->subject->heap;
    rmh_status_t status = rmh_alloc_block(heap, size, alignment, flags, &held->block);
    return book_in(worker, status, size, alignment, flags, held);
}

void checked_free(worker_t *worker, held_t *held)
{
    rmh_block_t *block = &held->block;
    if (!block->address) {
        return;
    }
    book_out(worker, held);
    if (rmh_free(worker->subject->heap, block->address) != RMH_OK) {
        fault("cannot free the live block at %p: %s", block->address, rmh_last_error());
    }
    block->address = NULL;
}
