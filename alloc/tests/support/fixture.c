#include "fixture.h"

#include <string.h>
#include <ucp/api/ucp.h>

rmh_heap_t *heap_open_with(rmh_config_t config)
{
    rmh_heap_t *heap = NULL;
    config.flags |= RMH_IGNORE_ENV;
    assert_ok(rmh_heap_create(&config, &heap));
    assert_non_null(heap);
    return heap;
}

rmh_heap_t *heap_open(fake_provider_t *fake, rmh_config_t config)
{
    fake_provider_init(fake);
    return heap_open_on(fake, config);
}

rmh_heap_t *heap_open_on(fake_provider_t *fake, rmh_config_t config)
{
    config.provider = &fake->provider;
    return heap_open_with(config);
}

void heap_close(rmh_heap_t *heap, const fake_provider_t *fake)
{
    rmh_stats_t stats = stats_of(heap);
    assert_int_equal(stats.live_blocks, 0);
    assert_int_equal(stats.live_bytes, 0);
    size_t pools_and_rings = fake->bytes;
    assert_ok(rmh_heap_destroy(heap, 0));
    assert_int_equal(stats.registered_bytes + fake->released_ring_bytes, pools_and_rings);
    assert_int_equal(fake->released, fake->acquired);
}

rmh_heap_t *ucx_heap_open(struct ucp_context *context)
{
    return heap_open_with(CONFIG(.ucp_context = context));
}

struct ucp_context *ucx_context_open(bool mt_workers_shared)
{
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
        .features = UCP_FEATURE_RMA,
        .mt_workers_shared = mt_workers_shared,
    };
    ucp_context_h context = NULL;
    assert_int_equal(ucp_init(&params, NULL, &context), UCS_OK);
    return context;
}

rmh_stats_t stats_of(const rmh_heap_t *heap)
{
    rmh_stats_t stats = {.struct_size = sizeof stats};
    require(rmh_heap_stats(heap, &stats) == RMH_OK);
    return stats;
}

rmh_status_t try_alloc(rmh_heap_t *heap, size_t size, size_t alignment, unsigned flags)
{
    rmh_block_t block;
    rmh_status_t status = rmh_alloc_block(heap, size, alignment, flags, &block);
    if (status == RMH_OK) {
        require(rmh_free(heap, block.address) == RMH_OK);
    }
    return status;
}

rmh_block_t must_alloc_block(rmh_heap_t *heap, size_t size)
{
    rmh_block_t block;
    assert_ok(rmh_alloc_block(heap, size, 0, 0, &block));
    return block;
}

void count_room_notices(void *notices, rmh_event_t event, const rmh_region_t *region)
{
    (void)region;
    *(int *)notices += event == RMH_EVENT_ROOM;
}

uint64_t counter_of(const rmh_heap_t *heap, const char *wanted)
{
    uint64_t count = 0;
    const char *name;
    for (size_t index = 0; (name = rmh_heap_counter(heap, index, &count)); index++) {
        if (strcmp(name, wanted) == 0) {
            return count;
        }
    }
    fail_msg("no counter is named %s", wanted);
    return 0;
}
