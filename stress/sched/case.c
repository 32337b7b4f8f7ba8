#include "case.h"

#include "homes.h"
#include "oracle.h"
#include "quarantine.h"
#include "random.h"
#include "seam.h"

#include <string.h>

rmh_heap_t *heap;

static uint64_t random_state;
static unsigned paths_reached;

size_t case_random(size_t bound)
{
    return random_below(&random_state, bound);
}

static void require_ok(rmh_status_t status, const char *call)
{
    if (status != RMH_OK) {
        fault("%s on thread %d: %s", call, engine_self(), rmh_last_error());
    }
}

static bool has_counted(const char *path)
{
    uint64_t count;
    const char *name;
    for (size_t index = 0; (name = rmh_heap_counter(heap, index, &count)); index++) {
        if (strcmp(name, path) == 0) {
            return count != 0;
        }
    }
    fault("no counter is named %s", path);
}

static void *accept_block(rmh_status_t status, rmh_block_t block, size_t size, size_t alignment,
                          unsigned tolerated)
{
    if (tolerated & 1U << status || (status == RMH_ERR_AGAIN && has_counted("give_around"))) {
        return NULL;
    }
    require_ok(status, rmh_status_string(status));
    if (block.size < size || (uintptr_t)block.address % max_size(alignment, 64) != 0) {
        fault("asked for %zu bytes aligned to %zu, got %zu at %p", size, alignment, block.size,
              block.address);
    }
    record_block(block);
    return block.address;
}

void *take_with(size_t size, size_t alignment, unsigned flags, unsigned tolerated)
{
    rmh_block_t block = {0};
    rmh_status_t status = rmh_alloc_block(heap, size, alignment, flags, &block);
    return accept_block(status, block, size, alignment, tolerated);
}

void *take_waiting(size_t size, uint64_t timeout, unsigned tolerated)
{
    rmh_block_t block = {0};
    rmh_status_t status = rmh_alloc_wait(heap, size, 0, 0, timeout, &block);
    return accept_block(status, block, size, 0, tolerated);
}

void *take(size_t size, unsigned tolerated)
{
    return take_with(size, 0, 0, tolerated);
}

void give(void *address)
{
    if (address) {
        forget_block(address);
        require_ok(rmh_free(heap, address), "rmh_free");
    }
}

void set_tag(const void *address, uint64_t tag)
{
    require_ok(rmh_set_tag(heap, address, tag), "rmh_set_tag");
}

void attach(void)
{
    require_ok(rmh_thread_attach(heap), "rmh_thread_attach");
}

void destroy_heap(void)
{
    require_ok(rmh_heap_destroy(heap, 0), "rmh_heap_destroy");
    heap = NULL;
}

int case_threads(const struct sched_case *sched_case)
{
    int count = 0;
    while (count < MAX_THREADS && sched_case->actors[count].body) {
        count++;
    }
    return count;
}

static size_t path_count(const struct sched_case *sched_case)
{
    size_t count = 0;
    while (count < sizeof sched_case->paths / sizeof(char *) && sched_case->paths[count]) {
        count++;
    }
    return count;
}

static void note_paths(const struct sched_case *sched_case)
{
    for (size_t i = 0; i < path_count(sched_case); i++) {
        if (!(paths_reached & 1U << i) && has_counted(sched_case->paths[i])) {
            paths_reached |= 1U << i;
        }
    }
}

void case_forget_paths(void)
{
    paths_reached = 0;
}

void case_require_paths(const struct sched_case *sched_case)
{
    for (size_t i = 0; i < path_count(sched_case); i++) {
        if (!(paths_reached & 1U << i)) {
            fault("no schedule of %s reached the path %s", sched_case->name, sched_case->paths[i]);
        }
    }
}

static void check_and_destroy(size_t headroom_bytes)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    require_ok(rmh_check(heap), "rmh_check");
    require_ok(rmh_heap_stats(heap, &stats), "rmh_heap_stats");
    if (stats.live_blocks != oracle_live_blocks()) {
        fault("the heap counts %zu live blocks, but %zu are held", stats.live_blocks,
              oracle_live_blocks());
    }
    while (oracle_live_blocks() != 0) {
        give(oracle_any_block());
    }
    if (rmh_trim(heap, 0) != stats.registered_bytes - headroom_bytes) {
        fault("memory is lost: with every block freed, trim leaves a pool registered");
    }
    destroy_heap();
}

size_t case_run(const struct sched_case *sched_case, struct policy *policy, uint64_t seed)
{
    random_state = seed;
    seam_reset(!sched_case->no_membarrier);
    rmh_config_t config = sched_case->config;
    config.struct_size = sizeof config;
    config.provider = oracle_reset(config.max_bytes, sched_case->adjacent_pools);
    config.flags |= RMH_IGNORE_ENV;
    require_ok(rmh_heap_create(&config, &heap), "rmh_heap_create");

    /* This also frees the cache that the last run left to the main thread. */
    attach();
    quarantine_clear();
    if (sched_case->setup) {
        sched_case->setup();
    }
    size_t steps = engine_run(sched_case->actors, case_threads(sched_case), policy);
    if (heap) {
        resume_editors();
        note_paths(sched_case);
        if (sched_case->verify) {
            sched_case->verify();
        }
        check_and_destroy(config.headroom_bytes);
    }
    oracle_require_no_regions();
    return steps;
}
