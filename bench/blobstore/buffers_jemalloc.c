/*
 * The blob store's buffers from tuned jemalloc on registered memory, as in jemalloc-ucx.
 *
 * Each thread that allocates borrows an arena, and leaves it to a later thread when it ends. An
 * arena keeps its extents, so in a fixed heap all threads share one.
 */
#include "blobstore/memory.h"
#include "contenders/jemalloc_hooks.h"
#include "harness/fail.h"
#include "harness/keymap.h"
#include "harness/source.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct arena {
    struct arena *next_idle;
    unsigned index;
} arena_t;

struct buffers {
    const rmh_provider_t *source;
    pthread_key_t borrowed;
    arena_t shared; /* index 0 unless the heap is fixed */
    _Atomic size_t live;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static arena_t *idle;

static void leave_arena(void *borrowed)
{
    arena_t *arena = borrowed;
    pthread_mutex_lock(&lock);
    arena->next_idle = idle;
    idle = arena;
    pthread_mutex_unlock(&lock);
}

static void borrow_arena(buffers_t *buffers)
{
    arena_t *arena = pthread_getspecific(buffers->borrowed);
    if (arena != NULL) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (buffers->shared.index != 0) {
        arena = &buffers->shared;
    } else if (idle != NULL) {
        arena = idle;
        idle = arena->next_idle;
    } else {
        arena = zeroed(sizeof *arena);
        arena->index = jemalloc_arena_create();
    }
    pthread_mutex_unlock(&lock);
    pthread_setspecific(buffers->borrowed, arena);
    jemalloc_arena_join(arena->index);
}

buffers_t *buffers_open(struct ucp_context *context, const buffers_settings_t *settings)
{
    buffers_t *buffers = zeroed(sizeof *buffers);
    const source_settings_t memory = {.max_bytes = settings->max_bytes,
                                      .fixed_bytes = settings->cache ? settings->max_bytes : 0};
    buffers->source = source_adopt(context, &memory);
    jemalloc_hooks_open(buffers->source, &memory);
    if (settings->cache) {
        buffers->shared.index = jemalloc_arena_create();
    }
    if (pthread_key_create(&buffers->borrowed, settings->cache ? NULL : leave_arena) != 0) {
        fail("cannot create a thread key");
    }
    return buffers;
}

/* The arenas outlive their memory, but nothing uses them again. */
bool buffers_close(buffers_t *buffers)
{
    if (buffers->live != 0) {
        return false;
    }
    keymap_release_all(buffers->source);
    free(buffers);
    return true;
}

bool memory_alloc(buffers_t *buffers, size_t size, memory_t *memory)
{
    borrow_arena(buffers);
    void *address = private_malloc(size);
    if (address == NULL) {
        /* Otherwise what a cache evicts would stay in this thread's cache, and make no room. */
        private_mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
        address = private_malloc(size);
    }
    if (address == NULL) {
        return false;
    }
    const rmh_region_t *region = keymap_find(address);
    buffers->live++;
    *memory = (memory_t){.address = address,
                         .region_id = (uintptr_t)region->base,
                         .rkey = region->rkey,
                         .rkey_length = region->rkey_length};
    return true;
}

void memory_free(buffers_t *buffers, const memory_t *memory)
{
    private_free(memory->address);
    buffers->live--;
}

buffers_stats_t buffers_stats(buffers_t *buffers)
{
    return (buffers_stats_t){.registrations = source_registrations(),
                             .registered_bytes = source_registered_bytes(),
                             .live_blocks = buffers->live};
}
