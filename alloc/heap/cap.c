#include "alloc/heap/cap.h"

/* Adopted ranges may leave a remainder under the cap that is too small for any pool. */
static size_t bytes_left(const rmh_heap_t *heap, size_t charged)
{
    return round_down(heap->settings.max_bytes - charged, heap->settings.pool_unit);
}

bool cap_allows_bytes(const rmh_heap_t *heap, size_t bytes)
{
    return bytes_left(heap, atom_load(&heap->growth.charged_bytes, SEQ_CST)) >= bytes;
}

static enum outlook outlook_for_pools(const rmh_heap_t *heap)
{
    size_t most = heap->settings.max_pools;
    if (most == 0 || atom_load(&heap->growth.charged_pools, SEQ_CST) < most) {
        return OUTLOOK_ROOM;
    }
    size_t settled = atom_load(&heap->growth.settled_pools, SEQ_CST);
    return settled == most ? OUTLOOK_CAPPED : OUTLOOK_PENDING;
}

enum outlook cap_outlook(const rmh_heap_t *heap, size_t bytes)
{
    size_t charged = atom_load(&heap->growth.charged_bytes, SEQ_CST);
    if (bytes_left(heap, charged) >= bytes) {
        return outlook_for_pools(heap);
    }
    size_t settled = atom_load(&heap->growth.settled_bytes, SEQ_CST);
    return charged == settled ? OUTLOOK_CAPPED : OUTLOOK_PENDING;
}

size_t cap_charge_pool(rmh_heap_t *heap)
{
    size_t most = heap->settings.max_pools;
    if (most == 0) {
        return SIZE_MAX;
    }
    uint64_t charged = atom_load(&heap->growth.charged_pools, RELAXED);
    while (charged < most && !atom_cas(&heap->growth.charged_pools, &charged, charged + 1)) {
    }
    return most - charged;
}

static void count_pools(const rmh_heap_t *heap, atom_u64 *counter, int change)
{
    if (heap->settings.max_pools != 0) {
        atom_add(counter, (uint64_t)change);
    }
}

void cap_settle(rmh_heap_t *heap, size_t length)
{
    count_pools(heap, &heap->growth.settled_pools, 1);
    atom_add(&heap->growth.settled_bytes, length);
}

void cap_unsettle(rmh_heap_t *heap, size_t length)
{
    atom_sub(&heap->growth.settled_bytes, length);
    count_pools(heap, &heap->growth.settled_pools, -1);
}

size_t cap_share(const rmh_heap_t *heap, size_t pools)
{
    const struct settings *settings = &heap->settings;
    if (settings->max_pools == 0 || settings->max_bytes >= ADDRESS_LIMIT / 2) {
        return 0;
    }
    size_t left = bytes_left(heap, atom_load(&heap->growth.charged_bytes, RELAXED));
    size_t later = min_size(pools - 1, divide_up(left, settings->max_pool_bytes));
    size_t needed = left - min_size(left, later * settings->max_pool_bytes);
    return max_size(needed, left >> min_size(pools - 1, 63));
}

size_t cap_charge_bytes(rmh_heap_t *heap, size_t least, size_t wanted, size_t unit)
{
    uint64_t charged = atom_load(&heap->growth.charged_bytes, RELAXED);
    for (;;) {
        size_t bytes = min_size(wanted, round_down(heap->settings.max_bytes - charged, unit));
        if (bytes < least) {
            return 0;
        }
        if (atom_cas(&heap->growth.charged_bytes, &charged, charged + bytes)) {
            return bytes;
        }
    }
}

bool cap_discount(rmh_heap_t *heap, size_t length, size_t keep)
{
    uint64_t registered = atom_load(&heap->growth.registered_bytes, SEQ_CST);
    while (registered >= length && registered - length >= keep) {
        if (atom_cas(&heap->growth.registered_bytes, &registered, registered - length)) {
            cap_unsettle(heap, length);
            atom_store(&heap->growth.peak_used_bytes, 0, RELAXED);
            atom_store(&heap->growth.largest_request, 0, RELAXED);
            return true;
        }
    }
    return false;
}

void cap_refund_bytes(rmh_heap_t *heap, size_t bytes)
{
    atom_sub(&heap->growth.charged_bytes, bytes);
}

void cap_refund(rmh_heap_t *heap, size_t length)
{
    cap_refund_bytes(heap, length);
    count_pools(heap, &heap->growth.charged_pools, -1);
}
