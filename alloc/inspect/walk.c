/*
 * The walk over live blocks, in the order of pool ids and then of addresses.
 *
 * Its position is an id and a page, never a pointer, so it can leave the read section to call the
 * user's code while pools come and go.
 */
#include "alloc/inspect/inspect.h"

#include "alloc/base/error.h"
#include "alloc/base/size_text.h"
#include "alloc/store/checker.h"

#include <inttypes.h>
#include <string.h>

enum {
    STRIDE_BLOCKS = 4 * SLAB_BLOCKS_MAX,
    LEAKS_LISTED = 32,
};

/* The blocks that one read section found, all in one pool, and where the next should go on. */
struct stride {
    uint64_t after_id;
    struct piece piece;
    rmh_region_t region;
    rmh_keys_t keys[RMH_REGISTRATIONS_MAX];
    size_t count;
    rmh_block_t blocks[STRIDE_BLOCKS];
};

static void gather_pool(const struct store *store, const struct pool *pool, struct stride *stride)
{
    expects(sync_is_reading());
    expects(pool->region.key_count <= RMH_REGISTRATIONS_MAX);
    if (pool->region.id != stride->region.id) {
        stride->region = pool->region;
        stride->region.keys =
            pool->region.keys
                ? memcpy(stride->keys, pool->keys, pool->region.key_count * sizeof *pool->keys)
                : NULL;
        stride->piece = (struct piece){0};
    }
    stride->count = 0;
    while (stride->count + SLAB_BLOCKS_MAX <= STRIDE_BLOCKS) {
        if (!store_next_piece(store, pool, &stride->piece)) {
            stride->after_id = pool->region.id;
            return;
        }
        struct span span = stride->piece.span;
        expects(span.blocks <= SLAB_BLOCKS_MAX);
        for (size_t index = 0; index < span.blocks; index++) {
            uintptr_t address = span_block(span, index);
            if (span_is_live(&store->map, address)) {
                stride->blocks[stride->count++] =
                    (rmh_block_t){(void *)address, span_block_size(span), &stride->region};
            }
        }
    }
}

/* Fills the next stride. False when no pool up to `last_id` is left. */
static bool gather(const struct store *store, uint64_t last_id, struct stride *stride)
{
    sync_read_begin();
    const struct pool *pool = pool_list_after(&store->pools, stride->after_id);
    bool found = pool && pool->region.id <= last_id;
    if (found) {
        /* A pool with a lower id that is listed late must not send the walk back. */
        stride->after_id = pool->region.id - 1;
        gather_pool(store, pool, stride);
    }
    sync_read_end();
    return found;
}

static void walk_ids(const rmh_heap_t *heap, uint64_t first_id, uint64_t last_id,
                     rmh_walk_fn *visit, void *context)
{
    struct stride stride = {.after_id = first_id - 1};
    while (stride.after_id < last_id && gather(&heap->store, last_id, &stride)) {
        for (size_t i = 0; i < stride.count; i++) {
            checker_widen(&heap->store.map, (uintptr_t)stride.blocks[i].address,
                          stride.blocks[i].size);
            if (visit(context, &stride.blocks[i]) != 0) {
                return;
            }
        }
    }
}

rmh_status_t rmh_walk(const rmh_heap_t *heap, rmh_walk_fn *visit, void *context)
{
    if (!heap || !visit) {
        return fail_null("rmh_walk", heap ? "visit" : "heap");
    }
    /* Later pools are left out, or a visitor that allocates could keep the walk going forever. */
    walk_ids(heap, 1, atom_load(&heap->pools.last_pool_id, SEQ_CST), visit, context);
    return RMH_OK;
}

rmh_status_t rmh_walk_pool(const rmh_heap_t *heap, uint64_t pool_id, rmh_walk_fn *visit,
                           void *context)
{
    if (!heap || !visit) {
        return fail_null("rmh_walk_pool", heap ? "visit" : "heap");
    }
    if (pool_id - 1 >= atom_load(&heap->pools.last_pool_id, SEQ_CST)) {
        return fail(RMH_ERR_NOT_FOUND, "cannot walk pool {count}: the heap never had that id",
                    pool_id);
    }
    walk_ids(heap, pool_id, pool_id, visit, context);
    return RMH_OK;
}

struct leaks {
    size_t blocks;
    size_t bytes;
};

static int list_leak(void *context, const rmh_block_t *block)
{
    struct leaks *leaks = context;
    leaks->bytes += block->size;
    if (leaks->blocks++ < LEAKS_LISTED) {
        fprintf(stderr, "rmaheap: live block of %s at %p in pool %" PRIu64 "\n",
                size_format(block->size).text, block->address, block->region->id);
    }
    return 0;
}

void walk_report_leaks(const rmh_heap_t *heap)
{
    struct leaks leaks = {0};
    rmh_walk(heap, list_leak, &leaks);
    if (leaks.blocks != 0) {
        fprintf(stderr, "rmaheap: %zu live at destroy, %s in all; %zu listed above\n", leaks.blocks,
                size_format(leaks.bytes).text, min_size(leaks.blocks, LEAKS_LISTED));
    }
}
