#include "alloc/remote/owner/ring_memory.h"

#include "alloc/base/vm.h"
#include "alloc/memory/pages.h"
#include "alloc/memory/provider.h"
#include "alloc/remote/owner/owner.h"

#include <string.h>
#include <unistd.h>

/* A resting region serves again once those of its length that rest behind it have this much. */
#define RESTING_BYTES MIB

static rmh_status_t register_cut(struct source *source, struct ring_memory *memory, void *base,
                                 size_t length)
{
    /* A peer on this node can write a free unaided only to memory that the backend allocates. */
    if (source->hooks && source->hooks->acquire_ring && ring_space_can_guard(&memory->cut)) {
        ring_space_guard(&memory->cut);
        rmh_status_t status = source->hooks->acquire_ring(source, base, length, &memory->region);
        if (status == RMH_OK) {
            ring_space_unguard(&memory->cut);
        } else if (memory->region.memh) {
            provider_release(&memory->provider, &memory->region);
        }
        return status;
    }
    memory->region = (rmh_region_t){.base = base, .length = length};
    return provider_adopt(&memory->provider, &memory->region);
}

static rmh_status_t open_in_space(rmh_heap_t *heap, struct ring_memory *memory, size_t bytes)
{
    size_t length = round_up(bytes, vm_page_size());
    void *base = ring_space_cut(&memory->cut, length);
    if (!base) {
        return fail_to_map(length, "a peer's ring");
    }
    rmh_status_t status = register_cut(&heap->source, memory, base, length);
    if (status != RMH_OK) {
        ring_space_give_back(&memory->cut);
        memory->cut = (struct ring_cut){0};
        memory->region = (rmh_region_t){0};
    }
    return status;
}

/* Takes the region of that length that has rested longest, if `behind` bytes rest after it. */
static bool take_resting(struct owner_state *owner, size_t length, size_t behind,
                         rmh_region_t *region)
{
    struct ring_memory **oldest = NULL;
    size_t resting = 0;
    sync_lock();
    for (struct ring_memory **link = &owner->resting; *link; link = &(*link)->next) {
        if ((*link)->region.length == length) {
            oldest = link;
            resting += length;
        }
    }
    struct ring_memory *taken = oldest && resting - length >= behind ? *oldest : NULL;
    if (taken) {
        *oldest = taken->next;
        *region = taken->region;
    }
    sync_unlock();
    if (!taken) {
        return false;
    }
    fork_unwatch(&taken->fork);
    free(taken);
    return true;
}

static rmh_status_t open_from_provider(rmh_heap_t *heap, struct ring_memory *memory, size_t bytes)
{
    rmh_region_t *region = &memory->region;
    size_t length = round_up(bytes, heap->settings.pool_unit);
    if (take_resting(owner_of(heap), length, RESTING_BYTES, region)) {
        return RMH_OK;
    }
    rmh_status_t status = provider_acquire(&memory->provider, length, region);
    if (status != RMH_OK) {
        return take_resting(owner_of(heap), length, 0, region) ? RMH_OK : status;
    }
    if (region->memory_type != 0 || !pages_are_writable(region->base, length)) {
        provider_release(&memory->provider, region);
        return fail(RMH_ERR_UNSUPPORTED,
                    "cannot lend: a peer's ring must be in memory that the CPU can use, "
                    "and this provider gives another kind; pass max_loans 0");
    }
    return RMH_OK;
}

static void in_forked_child(void *opaque)
{
    struct ring_memory *memory = opaque;
    fork_replace(&memory->region, memory->cut.start != NULL);
    fork_disown(&memory->provider);
}

rmh_status_t ring_memory_open(rmh_heap_t *heap, size_t bytes, struct ring_memory **opened)
{
    if (heap->process != getpid()) {
        return fork_refuse();
    }
    struct ring_memory *memory = calloc(1, sizeof *memory);
    if (!memory) {
        return fail(RMH_ERR_NO_MEMORY, "cannot add a peer: free memory");
    }
    memory->provider = heap->settings.provider;
    rmh_status_t status = RMH_OK;
    if (heap->source.hooks) {
        status = open_in_space(heap, memory, bytes);
    } else if (!memory->provider.adopt || open_in_space(heap, memory, bytes) != RMH_OK) {
        status = open_from_provider(heap, memory, bytes);
    }
    if (status != RMH_OK) {
        free(memory);
        return status;
    }
    memset(memory->region.base, 0, bytes);
    memory->region.is_ring = 1;
    fork_watch(&memory->fork, in_forked_child, memory);
    *opened = memory;
    return RMH_OK;
}

void ring_memory_close(rmh_heap_t *heap, struct ring_memory *memory)
{
    if (memory->cut.start) {
        fork_unwatch(&memory->fork);
        ring_space_guard(&memory->cut);
        provider_release(&memory->provider, &memory->region);
        ring_space_give_back(&memory->cut);
        free(memory);
        return;
    }
    sync_lock();
    memory->next = owner_of(heap)->resting;
    owner_of(heap)->resting = memory;
    sync_unlock();
}

void ring_memory_release_resting(rmh_heap_t *heap)
{
    for (struct ring_memory *memory = owner_of(heap)->resting, *next; memory; memory = next) {
        next = memory->next;
        fork_unwatch(&memory->fork);
        provider_release(&memory->provider, &memory->region);
        free(memory);
    }
}
