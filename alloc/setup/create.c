/* Creating and destroying a heap, and attaching a thread to it. A failed creation leaves nothing.
 */
#include "alloc/backends/ucx/provider.h"
#include "alloc/base/vm.h"
#include "alloc/blocks/block.h"
#include "alloc/blocks/track.h"
#include "alloc/inspect/inspect.h"
#include "alloc/memory/crew.h"
#include "alloc/memory/provider.h"
#include "alloc/pools/growth.h"
#include "alloc/setup/settings.h"
#include "alloc/store/checker.h"

#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* If the kernel has no entropy to give, the time and the process tell heaps apart. */
static uint64_t make_heap_id(const rmh_heap_t *heap)
{
    uint64_t id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) != sizeof id) {
        id = sync_now() ^ (uintptr_t)heap ^ (uint64_t)heap->process << 40;
    }
    return id != 0 ? id : 1;
}

/* Cuts a child off from the parent's pools. Every pool that has a live block is on the list. */
static void in_forked_child(void *opaque)
{
    rmh_heap_t *heap = opaque;
    struct settings *settings = &heap->settings;
    bool has_own_source = heap->source.hooks != NULL;
    FOR_EACH_POOL (pool, &heap->store.pools) {
        bool is_adopted = pool->kind == POOL_ADOPTED || pool->kind == POOL_ADOPTED_AS_IS;
        fork_replace(&pool->region, has_own_source && !is_adopted);
    }
    /* The queued waits are on the stacks of threads that the child does not have. */
    memset(heap->queues, 0, sizeof heap->queues);
    fork_disown(&settings->provider);
    for (size_t i = 0; i < settings->registration_count; i++) {
        fork_disown_registration(&settings->registrations[i]);
    }
    settings->on_event = NULL;
}

/* Frees a heap, even a half-made one. No other call may be running, or start later. */
static void dismantle(rmh_heap_t *heap)
{
    expects(heap->process == getpid());
    fork_unwatch(&heap->fork);
    for (struct pool *pool = pool_list_follow(&heap->store.pools.first), *next; pool; pool = next) {
        next = pool_list_follow(&pool->next);
        growth_deregister(&heap->pools, pool);
        pool_destroy(pool);
    }
    pool_list_reclaim(&heap->store.pools);
    if (heap->store.pools.counted_readers) {
        sync_counting_stop();
    }
    store_destroy(&heap->store);
    track_destroy(heap->tracker);
    if (heap_extension(heap)) {
        heap_extension(heap)->destroy(heap);
    }
    source_close(&heap->source);
    vm_release(heap, sizeof *heap);
}

/* Acquires and releases the smallest pool, so that a strict placement fails at creation. */
static rmh_status_t try_pool(struct source *source, size_t length)
{
    rmh_provider_t provider = source_provider(source, 0);
    rmh_region_t trial = {0};
    rmh_status_t status = provider_acquire(&provider, length, &trial);
    if (status == RMH_ERR_NO_MEMORY && source_has_device(source)) {
        provider = source_fallback(source);
        trial = (rmh_region_t){0};
        status = provider_acquire(&provider, length, &trial);
    }
    if (status == RMH_OK) {
        provider_release(&provider, &trial);
    }
    return status;
}

/* For a heap without a provider of the caller's: fills in one of the library's. */
static rmh_status_t open_source(struct source *source, struct settings *settings)
{
    expects(!settings->provider.acquire && !source->hooks);
    source->placement =
        (struct placement){settings->placement, settings->numa_nodes, settings->memory_type,
                           settings->flags & RMH_HOST_FALLBACK};
    if (settings->placement & RMH_PLACE_EXPANDABLE) {
        range_open(&source->range, settings_max_bytes(settings));
    }
    rmh_status_t status = RMH_OK;
    if (settings->flags & RMH_NO_UCX) {
        source->hooks = &plain_hooks;
    } else {
        status = ucx_open(source, settings->ucp_context);
    }
    if (status == RMH_OK && settings->placement & RMH_PLACE_STRICT &&
        !(settings->flags & RMH_ADOPTED_ONLY)) {
        status = try_pool(source, settings->pool_unit);
    }
    if (status != RMH_OK) {
        return status;
    }
    settings->provider = source_provider(source, settings->provider.granularity);
    if (source->hooks->start) {
        source->hooks->start(source);
    }
    /* A device that is missing is refused now, and not only at the first block. */
    return source_has_device(source)
               ? RMH_OK
               : placement_allow_host(&source->placement, settings->pool_unit, false);
}

rmh_status_t rmh_heap_create(const rmh_config_t *config, rmh_heap_t **heap)
{
    if (!heap) {
        return fail_null("rmh_heap_create", "heap");
    }
    *heap = NULL;
    struct settings settings;
    rmh_status_t status = settings_resolve(config, &settings);
    if (status != RMH_OK) {
        return status;
    }
    rmh_heap_t *made = vm_reserve(sizeof *made);
    if (!made) {
        return fail_to_map(sizeof *made, "a heap");
    }
    made->settings = settings;
    store_init(&made->store, settings.class_bytes_max, settings.exact_sizes);
    made->pools.settings = &made->settings;
    made->pools.source = &made->source;
    made->pools.store = &made->store;
    made->pools.caches = &made->caches;
    made->process = getpid();
    made->id = make_heap_id(made);
    /* liburcu aborts if the kernel has come to refuse membarrier since it was loaded. */
    if (settings.flags & RMH_NO_MEMBARRIER || !sync_heavy_fence_enable()) {
        made->store.pools.counted_readers = true;
        sync_counting_start();
    }
    bool fenced =
        checker_is_running() || settings.flags & (RMH_NO_MEMBARRIER | RMH_CHECKED | RMH_TRACK);
    size_t budget = settings_cache_bytes(&settings);
    bool may_move = settings.cache_bytes == 0 && !(settings.flags & (RMH_FIXED | RMH_NO_CACHE));
    cache_set_init(&made->caches, &made->store, (uintptr_t)made | (fenced ? CACHE_FENCED : 0),
                   budget, may_move ? CACHE_BYTES_DEFAULT : budget);
    status = track_create(&settings, &made->tracker);
    if (status == RMH_OK && !settings.provider.acquire) {
        status = open_source(&made->source, &made->settings);
    }
    struct crew crew;
    crew_begin(&crew, &made->settings);
    if (status == RMH_OK) {
        expects(settings.initial_bytes + settings.headroom_bytes <= settings_max_bytes(&settings));
        status = growth_start(&made->pools, settings.headroom_bytes, POOL_HEADROOM);
    }
    if (status == RMH_OK) {
        status = growth_start(&made->pools, settings.initial_bytes, POOL_ORDINARY);
    }
    crew_end(&crew);
    if (status != RMH_OK) {
        dismantle(made);
        return status;
    }
    if (settings.flags & RMH_FIXED) {
        /* If the provider needed shorter pools, a longer block can never fit. */
        made->settings.pool_limit = atom_load(&made->pools.longest_grant, RELAXED);
        settings_set_cap(&made->settings, settings_max_bytes(&made->settings));
    }
    track_start(made->tracker);
    threads_add_set(&made->caches);
    fork_watch(&made->fork, in_forked_child, made);
    *heap = made;
    return RMH_OK;
}

rmh_status_t rmh_heap_destroy(rmh_heap_t *heap, unsigned flags)
{
    if (!heap) {
        return fail_null("rmh_heap_destroy", "heap");
    }
    unsigned unknown = flags & ~(unsigned)(RMH_FORCE | RMH_REPORT_LEAKS);
    if (unknown) {
        return fail(RMH_ERR_INVALID, "cannot destroy a heap with unknown flags {hex}: clear them",
                    unknown);
    }
    if (heap->process != getpid()) {
        return RMH_OK; /* A forked child's exit handler: the registrations are the parent's. */
    }
    struct slow slow;
    slow_begin_long(&slow, heap);
    slow_end(&slow, RMH_OK);
    /* The lock keeps threads that are ending from emptying their caches under the count. */
    sync_lock();
    rmh_stats_t stats = flags & RMH_FORCE ? (rmh_stats_t){0} : stats_of_blocks(heap);
    sync_unlock();
    if (stats.live_blocks == 0 && heap_extension(heap)) {
        heap_extension(heap)->drop_peers(heap);
    }
    if (flags & RMH_REPORT_LEAKS) {
        walk_report_leaks(heap);
    }
    if (stats.live_blocks != 0) {
        return fail(RMH_ERR_BUSY,
                    "cannot destroy the heap: it has {count} live blocks of {size} in all; free "
                    "them, or pass RMH_FORCE",
                    stats.live_blocks, stats.live_bytes);
    }
    sync_lock();
    threads_remove_set(&heap->caches);
    sync_unlock();
    rmh_status_t status = track_finish(heap->tracker);
    dismantle(heap);
    return status;
}

struct ucp_context *rmh_heap_ucp_context(const rmh_heap_t *heap)
{
    return heap ? ucx_context(&heap->source) : NULL;
}

rmh_status_t rmh_thread_attach(rmh_heap_t *heap)
{
    if (!heap) {
        return fail_null("rmh_thread_attach", "heap");
    }
    if (!thread_attach(&heap->caches) && !thread_is_ending()) {
        return fail(RMH_ERR_NO_MEMORY, "cannot map a cache for this thread: its calls will work "
                                       "without one, more slowly");
    }
    return RMH_OK;
}

void rmh_cache_flush(rmh_heap_t *heap)
{
    struct cache *cache = heap ? thread_find_cache(&heap->caches) : NULL;
    if (cache) {
        block_flush(heap, cache);
    }
}
