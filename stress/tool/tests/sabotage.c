/* Stands between the tool and the library, and commits the fault that $SABOTAGE names. */
#include <rmaheap_remote.h>

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__typeof__(rmh_alloc_block) __real_rmh_alloc_block, __wrap_rmh_alloc_block;
__typeof__(rmh_free) __real_rmh_free, __wrap_rmh_free;
__typeof__(rmh_notify_room) __real_rmh_notify_room, __wrap_rmh_notify_room;
__typeof__(rmh_realloc) __real_rmh_realloc, __wrap_rmh_realloc;
__typeof__(rmh_maintain) __real_rmh_maintain, __wrap_rmh_maintain;
__typeof__(rmh_walk) __real_rmh_walk, __wrap_rmh_walk;
__typeof__(rmh_peer_drop) __real_rmh_peer_drop, __wrap_rmh_peer_drop;

static bool wants(const char *name)
{
    const char *wanted = getenv("SABOTAGE");
    return wanted && strcmp(wanted, name) == 0;
}

/* Spoils the second block of a run with one thread. */
rmh_status_t __wrap_rmh_alloc_block(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags,
                                    rmh_block_t *block)
{
    static unsigned blocks;
    static rmh_block_t first;
    rmh_status_t status = __real_rmh_alloc_block(heap, size, alignment, flags, block);
    if (status != RMH_OK || ++blocks > 2) {
        return status;
    }
    if (blocks == 1) {
        first = *block;
    } else if (wants("overlap")) {
        *block = first;
    } else if (wants("alignment")) {
        block->address = (char *)block->address + 8;
    } else if (wants("region")) {
        static rmh_region_t forged;
        forged = (rmh_region_t){.base = block->region->base, .length = block->region->length};
        block->region = &forged;
    } else if (wants("stamp")) {
        *(char *)first.address ^= 1;
    } else if (wants("leak")) {
        return __real_rmh_alloc_block(heap, size, alignment, flags, block);
    } else if (wants("refusal")) {
        return RMH_ERR_FULL;
    } else if (wants("crash")) {
        raise(SIGKILL);
    } else if (wants("hang")) {
        pause();
    }
    return status;
}

rmh_status_t __wrap_rmh_free(rmh_heap_t *heap, void *address)
{
    rmh_status_t status = __real_rmh_free(heap, address);
    return wants("lenient") ? RMH_OK : status;
}

rmh_status_t __wrap_rmh_notify_room(rmh_heap_t *heap, size_t size)
{
    return wants("silent") ? RMH_OK : __real_rmh_notify_room(heap, size);
}

rmh_status_t __wrap_rmh_realloc(rmh_heap_t *heap, void *address, size_t size, size_t alignment,
                                unsigned flags, rmh_block_t *block)
{
    rmh_status_t status = __real_rmh_realloc(heap, address, size, alignment, flags, block);
    if (status == RMH_OK && wants("forgetful")) {
        *(char *)block->address = 0;
    }
    return status;
}

rmh_status_t __wrap_rmh_maintain(rmh_heap_t *heap)
{
    return wants("lazy") ? RMH_OK : __real_rmh_maintain(heap);
}

rmh_status_t __wrap_rmh_walk(const rmh_heap_t *heap, rmh_walk_fn *visit, void *context)
{
    return wants("blind") ? RMH_OK : __real_rmh_walk(heap, visit, context);
}

void __wrap_rmh_peer_drop(rmh_peer_t *peer)
{
    if (!wants("loyal")) {
        __real_rmh_peer_drop(peer);
    }
}
