/* Heaps in CUDA memory, on a GPU or on the stand-in. ci/gpu runs it. */

#include <stdlib.h>
#include <string.h>

#include <ucp/api/ucp.h>

#include "gpu.h"
#include "reader.h"
#include "support/fixture.h"
#include "support/workers.h"

#define GPU_CONFIG(...) CONFIG(.memory_type = UCS_MEMORY_TYPE_CUDA, __VA_ARGS__)

enum {
    UNKNOWN_FAILURE = 999, /* CUDA_ERROR_UNKNOWN */
};

static int last_device;

static int start_on_first_device(void **state)
{
    (void)state;
    struct stand_in *devices = gpu_stand_in();
    if (devices) {
        devices->capacity = GIB;
        devices->offset = 0;
        devices->fabric = false;
        devices->failure = 0;
    }
    gpu_use(0);
    return 0;
}

/* For what hardware cannot be made to do. */
static struct stand_in *stand_in_or_skip(void)
{
    if (!gpu_stand_in()) {
        skip();
    }
    return gpu_stand_in();
}

static bool ucx_reaches_gpus(void)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    return major > 1 || minor >= 16;
}

static void close_heap(rmh_heap_t *heap)
{
    assert_ok(rmh_check(heap));
    assert_ok(rmh_heap_destroy(heap, RMH_FORCE));
}

static rmh_block_t alloc_on(rmh_heap_t *heap, size_t size, int device)
{
    rmh_block_t block = must_alloc_block(heap, size);
    assert_int_equal(block.region->memory_type, UCS_MEMORY_TYPE_CUDA);
    assert_int_equal(gpu_holding(block.address), device);
    assert_int_equal(gpu_holding((char *)block.address + block.size - 1), device);
    return block;
}

static void blocks_of_all_sizes_lie_on_the_gpu(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG(.placement = RMH_PLACE_STRICT));
    for (size_t size = 1; size < 32 * MIB; size *= 11) {
        rmh_block_t block = alloc_on(heap, size, 0);
        gpu_fill(block.address, 7, block.size);
        assert_true(gpu_holds_only(block.address, 7, block.size));
    }
    assert_int_equal(stats_of(heap).fallback_bytes, 0);
    close_heap(heap);
}

struct grower {
    rmh_heap_t *heap;
    int device;
};

static void *grow(void *argument)
{
    const struct grower *grower = argument;
    gpu_use(grower->device);
    for (int i = 0; i < 4; i++) {
        require(rmh_alloc(grower->heap, 4 * MIB));
        require(gpu_current() == grower->device);
    }
    return NULL;
}

/* Returns the one device that holds all the pools. */
static int grow_from_every_kind_of_thread(rmh_heap_t *heap)
{
    struct grower growers[] = {
        {heap, NO_DEVICE}, {heap, 0}, {heap, last_device}, {heap, NO_DEVICE}};
    pthread_t threads[COUNT_OF(growers)];
    for (size_t i = 0; i < COUNT_OF(growers); i++) {
        threads[i] = thread_start(grow, &growers[i]);
    }
    for (size_t i = 0; i < COUNT_OF(growers); i++) {
        thread_join(threads[i]);
    }
    /* Whoever lost those races now has a pool to add. */
    for (size_t i = 0; i < COUNT_OF(growers); i++) {
        gpu_use(growers[i].device);
        must_alloc_block(heap, 40 * MIB);
    }
    gpu_use(0);
    rmh_pool_stats_t pool = {.struct_size = sizeof pool};
    assert_ok(rmh_heap_pool_stats(heap, 0, &pool));
    int device = gpu_holding(pool.base);
    while (rmh_heap_pool_stats(heap, pool.id, &pool) == RMH_OK) {
        assert_int_equal(gpu_holding(pool.base), device);
    }
    close_heap(heap);
    return device;
}

static void heap_stays_on_the_device_that_was_current_at_creation(void **state)
{
    (void)state;
    gpu_use(last_device);
    assert_int_equal(grow_from_every_kind_of_thread(heap_open_with(GPU_CONFIG())), last_device);
}

static void heap_created_without_a_device_stays_on_that_of_its_first_pool(void **state)
{
    (void)state;
    gpu_use(NO_DEVICE);
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG(.placement = RMH_PLACE_STRICT));
    gpu_use(last_device);
    alloc_on(heap, 64, last_device);
    assert_int_equal(grow_from_every_kind_of_thread(heap), last_device);
}

static void threads_that_race_for_the_first_pool_agree_on_a_device(void **state)
{
    (void)state;
    gpu_use(NO_DEVICE);
    assert_int_not_equal(grow_from_every_kind_of_thread(heap_open_with(GPU_CONFIG())), NO_DEVICE);
}

static void thread_without_a_device_gets_gpu_memory(void **state)
{
    (void)state;
    gpu_use(NO_DEVICE);
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG());
    alloc_on(heap, MIB, 0);
    assert_int_equal(gpu_current(), NO_DEVICE);
    close_heap(heap);
}

/* The heap has room for one such block, and the zeroing thread has no device. */
static void assert_zeroes_or_refuses(rmh_heap_t *heap, size_t size, bool works)
{
    rmh_block_t block = must_alloc_block(heap, size);
    gpu_fill(block.address, 0xff, size);
    assert_ok(rmh_free(heap, block.address));
    gpu_use(NO_DEVICE);
    assert_status(rmh_alloc_block(heap, size - 1, 0, RMH_ZERO, &block),
                  works ? RMH_OK : RMH_ERR_UNSUPPORTED);
    assert_int_equal(gpu_current(), NO_DEVICE);
    gpu_use(0);
    if (works) {
        assert_true(gpu_holds_only(block.address, 0, size));
    }
    assert_int_equal(stats_of(heap).live_blocks, works);
    close_heap(heap);
}

static void zeroing_works_or_is_unsupported(void **state)
{
    (void)state;
    assert_zeroes_or_refuses(heap_open_with(GPU_CONFIG(.max_bytes = 2 * MIB)), 2 * MIB,
                             ucx_reaches_gpus());
}

static void zeroing_with_the_older_protocols_is_unsupported(void **state)
{
    (void)state;
    setenv("UCX_PROTO_ENABLE", "n", 1);
    assert_zeroes_or_refuses(heap_open_with(GPU_CONFIG(.max_bytes = 2 * MIB)), 2 * MIB, false);
    unsetenv("UCX_PROTO_ENABLE");
}

static void managed_memory_is_zeroed_on_every_version(void **state)
{
    (void)state;
    rmh_config_t config = CONFIG(.memory_type = UCS_MEMORY_TYPE_CUDA_MANAGED,
                                 .placement = RMH_PLACE_STRICT, .max_bytes = 2 * MIB);
    assert_zeroes_or_refuses(heap_open_with(config), 2 * MIB, true);
}

static void range_adopted_by_a_thread_without_a_device_is_known_as_the_gpus(void **state)
{
    (void)state;
    rmh_region_t range = {.base = gpu_alloc(2 * MIB), .length = 2 * MIB};
    rmh_heap_t *heap = heap_open_with(CONFIG(.max_bytes = range.length));
    gpu_use(NO_DEVICE);
    assert_ok(rmh_adopt(heap, &range, 0));
    gpu_use(0);
    assert_int_equal(rmh_region_of(heap, range.base)->memory_type, UCS_MEMORY_TYPE_CUDA);
    assert_zeroes_or_refuses(heap, range.length, ucx_reaches_gpus());
    gpu_free(range.base);
}

/* From a thread on another device, or on none if there is only one. */
static rmh_block_t assert_moves_or_refuses(rmh_heap_t *heap, rmh_block_t old, size_t size)
{
    gpu_fill(old.address, 9, old.size);
    gpu_use(last_device ? last_device : NO_DEVICE);
    rmh_block_t moved = old;
    assert_status(rmh_realloc(heap, old.address, size, 0, RMH_ZERO, &moved),
                  ucx_reaches_gpus() ? RMH_OK : RMH_ERR_UNSUPPORTED);
    gpu_use(0);
    assert_true(gpu_holds_only(moved.address, 9, old.size));
    if (ucx_reaches_gpus()) {
        assert_ptr_not_equal(moved.address, old.address);
        assert_true(gpu_holds_only((char *)moved.address + old.size, 0, size - old.size));
    }
    assert_int_equal(stats_of(heap).live_blocks, 1);
    return moved;
}

static void realloc_keeps_the_bytes_or_is_unsupported(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG());
    rmh_block_t block = assert_moves_or_refuses(heap, alloc_on(heap, 64, 0), MIB);
    assert_int_equal(gpu_holding(assert_moves_or_refuses(heap, block, 5 * MIB).address), 0);
    close_heap(heap);
}

static void trim_from_a_thread_without_a_device_gives_the_memory_back(void **state)
{
    (void)state;
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG());
    rmh_block_t block = alloc_on(heap, 8 * MIB, 0);
    size_t length = block.region->length;
    assert_ok(rmh_free(heap, block.address));
    gpu_use(NO_DEVICE);
    assert_int_equal(rmh_trim(heap, 0), length);
    gpu_use(0);
    assert_int_equal(gpu_holding(block.address), NO_DEVICE);
    close_heap(heap);
}

/* UCX registers host memory with CUDA too, though not through the cache that a NIC has. */
static void trim_deregisters_host_memory(void **state)
{
    (void)state;
    const struct stand_in *devices = stand_in_or_skip();
    rmh_heap_t *heap = ucx_heap_open(NULL);
    size_t before = devices->pinned;
    rmh_block_t block = must_alloc_block(heap, 8 * MIB);
    assert_true(devices->pinned >= before + 8 * MIB);
    assert_ok(rmh_free(heap, block.address));
    rmh_trim(heap, 0);
    assert_int_equal(devices->pinned, before);
    close_heap(heap);
}

static void second_process_reads_a_block_and_gets_no_device_pointer(void **state)
{
    (void)state;
    if (!ucx_reaches_gpus()) {
        skip(); /* Without a NIC, UCX would serve the get with memcpy. */
    }
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG());
    must_alloc_block(heap, 64 * KIB);
    rmh_block_t block = alloc_on(heap, MIB, 0);
    gpu_fill(block.address, 0x5a, block.size);
    assert_true(reader_finds(heap, &block, 0x5a));
    close_heap(heap);
}

/* Fills a heap whose pools are small and no multiple of 2 MiB. `padding` is allowed for each. */
static void assert_odd_pools_fill_the_cap(size_t padding)
{
    const struct stand_in *devices = gpu_stand_in();
    size_t before = devices ? devices->used[0] : 0;
    rmh_heap_t *heap =
        heap_open_with(GPU_CONFIG(.max_bytes = 960 * KIB, .max_pool_bytes = 192 * KIB));
    for (int i = 0; i < 5; i++) {
        rmh_block_t block = alloc_on(heap, 192 * KIB, 0);
        gpu_fill(block.address, i, block.size);
        ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_LENGTH};
        assert_int_equal(ucp_mem_query(block.region->memh, &mapped), UCS_OK);
        assert_int_equal(mapped.length, block.region->length);
    }
    assert_status(try_alloc(heap, 192 * KIB, 0, 0), RMH_ERR_FULL);
    assert_true(!devices || devices->used[0] - before <= 960 * KIB + 5 * padding);
    gpu_use(NO_DEVICE);
    close_heap(heap);
    assert_true(!devices || devices->used[0] == before);
}

static void small_pools_fill_the_cap(void **state)
{
    (void)state;
    assert_odd_pools_fill_the_cap(0);
}

static void driver_that_does_not_align_gives_gpu_pools(void **state)
{
    (void)state;
    stand_in_or_skip()->offset = 512;
    assert_odd_pools_fill_the_cap(page_size());
}

static void ucx_that_rounds_up_gives_gpu_pools_within_the_cap(void **state)
{
    (void)state;
    stand_in_or_skip()->fabric = true;
    assert_odd_pools_fill_the_cap(0);
    gpu_use(0);
    assert_zeroes_or_refuses(heap_open_with(GPU_CONFIG(.max_bytes = 2 * MIB)), 2 * MIB,
                             ucx_reaches_gpus());
}

static void full_gpu_is_an_error(void **state)
{
    (void)state;
    struct stand_in *devices = stand_in_or_skip();
    devices->capacity = devices->used[0] + 3 * MIB;
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG());
    for (int i = 0; i < 3; i++) {
        alloc_on(heap, MIB, 0);
    }
    assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_NO_MEMORY);
    assert_error_mentions("RMH_HOST_FALLBACK");
    devices->capacity = GIB;
    alloc_on(heap, MIB, 0);
    close_heap(heap);
}

static void host_stands_in_only_when_the_gpu_is_full(void **state)
{
    (void)state;
    struct stand_in *devices = stand_in_or_skip();
    devices->capacity = devices->used[0] + 3 * MIB;
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG(.flags = RMH_HOST_FALLBACK));
    for (int i = 0; i < 3; i++) {
        alloc_on(heap, MIB, 0);
    }
    assert_int_equal(stats_of(heap).fallback_bytes, 0);
    const rmh_region_t *region = must_alloc_block(heap, MIB).region;
    assert_int_equal(region->memory_type, UCS_MEMORY_TYPE_HOST);
    assert_int_equal(stats_of(heap).fallback_bytes, region->length);
    close_heap(heap);
}

static void realloc_from_a_full_gpu_to_the_host_keeps_the_bytes_or_is_unsupported(void **state)
{
    (void)state;
    struct stand_in *devices = stand_in_or_skip();
    devices->capacity = devices->used[0] + 3 * MIB;
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG(.flags = RMH_HOST_FALLBACK));
    assert_moves_or_refuses(heap, alloc_on(heap, MIB, 0), 4 * MIB);
    close_heap(heap);
}

static void other_failures_of_the_driver_are_errors(void **state)
{
    (void)state;
    struct stand_in *devices = stand_in_or_skip();
    rmh_heap_t *heap = heap_open_with(GPU_CONFIG());
    devices->failure = UNKNOWN_FAILURE;
    assert_status(try_alloc(heap, MIB, 0, 0), RMH_ERR_UNSUPPORTED);
    assert_error_mentions("CUDA error 999");
    devices->failure = 0;
    alloc_on(heap, MIB, 0);
    close_heap(heap);
}

static bool ucx_knows_cuda(void)
{
    rmh_heap_t *heap = ucx_heap_open(NULL);
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    require(ucp_context_query(rmh_heap_ucp_context(heap), &attributes) == UCS_OK);
    require(rmh_heap_destroy(heap, 0) == RMH_OK);
    return attributes.memory_types >> UCS_MEMORY_TYPE_CUDA & 1;
}

#define GPU_TEST(name) cmocka_unit_test_setup(name, start_on_first_device)

/* An argument is a pattern for the names of the tests to run. */
int main(int count, char **arguments)
{
    last_device = gpu_open() - 1;
    if (last_device < 0) {
        return SKIPPED;
    }
    if (count > 1 && strcmp(arguments[1], READER_ARGUMENT) == 0) {
        return reader_main();
    }
    printf("UCX %s, on %d %s\n", ucp_get_version_string(), last_device + 1,
           gpu_stand_in() ? "devices of the stand-in" : "CUDA device(s)");
    if (!ucx_knows_cuda()) {
        puts("This UCX has no CUDA transport: use one that was built with CUDA, and check UCX_TLS");
        return 1;
    }
    if (count > 1) {
        cmocka_set_test_filter(arguments[1]);
    }
    const struct CMUnitTest tests[] = {
        GPU_TEST(blocks_of_all_sizes_lie_on_the_gpu),
        GPU_TEST(heap_stays_on_the_device_that_was_current_at_creation),
        GPU_TEST(heap_created_without_a_device_stays_on_that_of_its_first_pool),
        GPU_TEST(threads_that_race_for_the_first_pool_agree_on_a_device),
        GPU_TEST(thread_without_a_device_gets_gpu_memory),
        GPU_TEST(zeroing_works_or_is_unsupported),
        GPU_TEST(zeroing_with_the_older_protocols_is_unsupported),
        GPU_TEST(managed_memory_is_zeroed_on_every_version),
        GPU_TEST(range_adopted_by_a_thread_without_a_device_is_known_as_the_gpus),
        GPU_TEST(realloc_keeps_the_bytes_or_is_unsupported),
        GPU_TEST(trim_from_a_thread_without_a_device_gives_the_memory_back),
        GPU_TEST(trim_deregisters_host_memory),
        GPU_TEST(second_process_reads_a_block_and_gets_no_device_pointer),
        GPU_TEST(small_pools_fill_the_cap),
        GPU_TEST(driver_that_does_not_align_gives_gpu_pools),
        GPU_TEST(ucx_that_rounds_up_gives_gpu_pools_within_the_cap),
        GPU_TEST(full_gpu_is_an_error),
        GPU_TEST(host_stands_in_only_when_the_gpu_is_full),
        GPU_TEST(realloc_from_a_full_gpu_to_the_host_keeps_the_bytes_or_is_unsupported),
        GPU_TEST(other_failures_of_the_driver_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
