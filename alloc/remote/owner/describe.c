#include "alloc/remote/wire/descriptor.h"

#include "alloc/core/heap.h"

rmh_status_t rmh_describe(const rmh_heap_t *heap, const void *address, size_t length,
                          rmh_descriptor_t *descriptor)
{
    if (!heap || !descriptor) {
        return fail_null("rmh_describe", heap ? "descriptor" : "heap");
    }
    rmh_block_t block;
    rmh_status_t status = rmh_block_of(heap, address, &block);
    if (status != RMH_OK) {
        return status;
    }
    if (!wire_within((uintptr_t)address - (uintptr_t)block.address, length, block.size)) {
        return fail(RMH_ERR_INVALID,
                    "cannot describe {size} at {hex}: they run past the block of {size} at {hex}",
                    length, address, block.size, block.address);
    }
    struct descriptor fields = {
        .heap_id = heap->id,
        .pool_id = block.region->id,
        .offset = (uintptr_t)address - (uintptr_t)block.region->base,
        .length = length,
    };
    descriptor_encode(&fields, descriptor);
    return RMH_OK;
}
