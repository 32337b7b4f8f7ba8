#include "alloc/cache/release.h"

/* Gives back the blocks at the start of a list that share a slab. Returns the next entry. */
static void *const *release_slab(struct store *store, size_t size, void *const *entry,
                                 void *const *end, struct op *op)
{
    struct span span = span_of_block(&store->map, (uintptr_t)*entry);
    /* Multiplying by this divides an offset exactly, because the offset is a small multiple. */
    uint64_t inverse = UINT32_MAX / (uint32_t)size + 1;
    uint64_t bits = 0;
    for (; entry < end && (uintptr_t)*entry - span.base < span.pages * PAGE_BYTES; entry++) {
        bits |= bit(((uintptr_t)*entry - span.base) * inverse >> 32);
    }
    store_release(store, span, bits, op);
    return entry;
}

/* The same for blocks of whole pages that touch. */
static void *const *release_run(struct store *store, size_t size, void *const *entry,
                                void *const *end, struct op *op)
{
    const struct pool *pool = map_pool_of_held(&store->map, (uintptr_t)*entry);
    size_t first = (uintptr_t)*entry / PAGE_BYTES;
    size_t pages = size / PAGE_BYTES;
    struct run run = {first, first};
    uint32_t cut_from = 0; /* of the run's last block */
    for (; entry < end; entry++) {
        first = (uintptr_t)*entry / PAGE_BYTES;
        if (first == run.end && first != pool->pages.end) {
            run.end += pages;
        } else if (first + pages == run.first && run.first != pool->pages.first) {
            run.first = first;
        } else {
            break;
        }
        uint32_t node = span_destroy(&store->map, (uintptr_t)*entry);
        cut_from = first + pages == run.end ? node : cut_from;
    }
    holes_give(pool, run, cut_from, op);
    return entry;
}

void release_blocks(struct store *store, unsigned size_class, void *const *entry, size_t count,
                    struct op *op)
{
    size_t size = class_size(&store->map.classes, size_class);
    for (void *const *end = entry + count; entry < end;) {
        entry = size % PAGE_BYTES != 0 ? release_slab(store, size, entry, end, op)
                                       : release_run(store, size, entry, end, op);
    }
    op_count(op, COUNT_SPILL);
}
